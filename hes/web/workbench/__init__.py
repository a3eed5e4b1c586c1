"""The author's pages. Each file has those of one job."""

from hes.web.workbench import data, history, start, tasks

ROUTERS = [
    start.router,
    data.router,
    history.router,
    tasks.router,
]
