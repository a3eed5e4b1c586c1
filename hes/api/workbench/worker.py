"""The process that does one task. It takes its order on standard input, and answers in lines of JSON."""

from __future__ import annotations

import json
import os
import pickle
import sys
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import psutil

if TYPE_CHECKING:
    from hes.api.job import Options
    from hes.api.knowledge_base import KnowledgeBase
    from hes.api.workbench.tasks import Task
    from hes.api.workbench.workspace import Workspace
    from hes.cases.tables import CaseSource
    from hes.progress import Progress

_NICENESS, _SECONDS_BETWEEN_LOOKS = 10, 0.25


@dataclass
class Work:
    """What a task's function is given. It reads the workspace, and writes only into `task.folder`."""

    task: Task
    base: KnowledgeBase  # As it stood at the start.
    space: Workspace
    progress: Progress

    @cached_property
    def cases(self) -> CaseSource:
        assert self.task.table is not None
        return self.space.tables.source(self.task.table)

    @property
    def options(self) -> Options:
        """For a job that is given the `cases`."""
        return {**(self.task.table.options if self.task.table else {}), "progress": self.progress}


def kill_with_children(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.Error):
                process.kill()


def _end_with(server_pid: int) -> None:
    """Also if the server is killed, and has no chance to say so."""
    with suppress(psutil.Error):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    kill_with_children(os.getpid())


def main() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # So that nothing that a library prints is taken for a reply.

    def say(**content: Any) -> None:
        try:
            replies.write(json.dumps(content) + "\n")
        except OSError:
            kill_with_children(os.getpid())

    from hes.api.casebook import Casebook
    from hes.api.job import to_strict_json
    from hes.api.workbench.storage import write_json
    from hes.api.workbench.tasks import KINDS, find_function, report_fault
    from hes.api.workbench.workspace import Workspace
    from hes.casebook.database import Database
    from hes.errors import HesError

    try:
        server_pid, folder, place, name, file_name, task, base = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):  # The server has gone.
        return
    threading.Thread(target=_end_with, args=[server_pid], daemon=True).start()
    try:
        with Casebook(folder, Database(place, create=False)) as book:
            space = Workspace(book, name, file_name)
            work = Work(task, base, space, lambda stage, *steps: say(stage=stage, steps=list(map(int, steps))))
            write_json(task.folder / "result.json", to_strict_json(find_function(KINDS[task.kind].work)(work)))
        say(done=True)
    except HesError as error:
        say(failed=str(error))
    except MemoryError:
        say(failed="The computer ran out of memory. Try it with fewer cases.")
    except Exception as error:
        say(failed=report_fault(error))


if __name__ == "__main__":
    main()
