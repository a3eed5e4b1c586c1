"""The author's pages. Each file has those of one job."""

from hes.web.workbench import answer, case, data, evaluate, history, refine, release, rules, start, tasks

ROUTERS = [
    case.router,
    data.router,
    refine.router,
    history.router,
    rules.router,
    start.router,
    answer.router,
    evaluate.router,
    release.router,
    tasks.router,
]
