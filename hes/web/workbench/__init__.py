"""The author's pages. Each file has those of one job."""

from hes.web.workbench import history, tasks

ROUTERS = [
    history.router,
    tasks.router,
]
