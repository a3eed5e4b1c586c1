"""The author's pages. Each file has those of one job."""

from hes.web.workbench import case, data, history, refine, rules, start, tasks

ROUTERS = [
    case.router,
    data.router,
    refine.router,
    history.router,
    rules.router,
    start.router,
    tasks.router,
]
