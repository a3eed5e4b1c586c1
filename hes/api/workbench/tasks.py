"""Long work on a base, each in a process of low priority, so that consultations stay as fast.

    task = space.tasks.start("train", who, table, weight="copies")   # Settings are JSON.
    space.tasks.find("train").state                                  # The latest, whatever became of it.
    space.tasks.find_done("train").result                            # It stays until another of its kind is done.

A kind's `work` is called in the worker with a `hes.api.workbench.worker.Work`, and returns the result as JSON.
Its `finish` is called in the server with the workspace and the task. Only that may change the base's file.
"""

from __future__ import annotations

import json
import logging
import os
import pickle
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from hes.api.workbench.storage import read_json, write_json
from hes.api.workbench.tables import Table
from hes.errors import HesError, NotFoundError

if TYPE_CHECKING:
    from hes.api.workbench.workspace import Workspace


class Kind(NamedTuple):
    title: str  # As in "Training the network was cancelled."
    work: str
    finish: str = ""
    needs_draft: bool = True  # Otherwise it starts even if the file is broken, and `Work.base` is None.


KINDS = {
    "answer": Kind("Answering the table", "answering:write_answers", "answering:drop_earlier", needs_draft=False),
    "compare": Kind("Comparing the methods", "comparing:compare"),
    "reports": Kind("Writing the reports", "answering:write_reports", needs_draft=False),
    "train": Kind("Training the network", "training:train", "training:save"),
    "refine": Kind("The search for better rules", "proposals:propose"),
    "review": Kind("Finishing the review", "adoption:fit", "adoption:save"),
}
MOST_WORKERS = max(2, min(4, (os.cpu_count() or 2) // 2))
_STOPPED = "It stopped without a result. The computer may have run out of memory."
_SECONDS_TO_STOP = 10


@dataclass(frozen=True)
class Task:
    kind: str
    folder: Path  # For any files of its result.
    who: str
    started: str  # In ISO 8601.
    table: Table | None
    settings: dict[str, Any]
    text: str  # Of the rules file, at the start.
    state: str = "waiting"  # Then "running", and "done", "failed", "cancelled" or "interrupted".
    message: str = ""  # Why it failed.
    is_dismissed: bool = False  # Its user no longer wants to be told how it ended.
    stage: str = "Waiting for other work to end"
    steps: tuple[int, int] = (0, 0)  # How many of how many are done.

    @property
    def title(self) -> str:
        return KINDS[self.kind].title

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.started)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    @cached_property
    def result(self) -> dict[str, Any]:
        return read_json(self.folder / "result.json")

    def store(self) -> None:
        kept = "who", "started", "settings", "text", "state", "message", "is_dismissed"
        table = self.table and vars(self.table)
        write_json(self.folder / "task.json", {"table": table, **{name: getattr(self, name) for name in kept}})


class Tasks:
    """Those of one base. Only one of a kind is active at a time."""

    def __init__(self, space: Workspace) -> None:
        self._space = space

    def start(self, kind: str, who: str, table: Table | None, **settings: Any) -> Task:
        """On the rules as they stand, which must open. If one of this kind is active, that is returned instead."""
        with _turn:
            if (latest := self.find(kind)) and latest.is_active:
                return latest
            space, number = self._space, int(latest.folder.name) + 1 if latest else 1
            text, base = space.file.read().text, space.open_base() if KINDS[kind].needs_draft else None
            started = datetime.now(UTC).isoformat()
            task = Task(kind, self._folder(kind) / str(number), who, started, table, settings, text)
            task.store()
            self._remove_all_but(task, self.find_done(kind))
            # Through a pipe, so that the database's password is neither on the disk nor on a command line.
            order = os.getpid(), space.book.folder, space.book.place, space.name, space.file.path.name, task, base
            _runs[task.folder] = run = _Run(task, space, pickle.dumps(order))
            run.start()
            return task

    def start_again(self, kind: str, who: str) -> Task:
        """With the latest's table and settings."""
        if not (task := self.find(kind)):
            raise NotFoundError("There is nothing to start again.")
        return self.start(kind, who, task.table and self._space.tables.get(task.table.key), **task.settings)

    def find(self, kind: str) -> Task | None:
        return next(iter(self._list(kind)), None)

    def find_done(self, kind: str) -> Task | None:
        return next((each for each in self._list(kind) if each.state == "done"), None)

    def is_active(self, kind: str) -> bool:
        return bool((task := self.find(kind)) and task.is_active)

    def wait(self, kind: str, seconds: float | None = None) -> Task | None:
        if (task := self.find(kind)) and (run := _runs.get(task.folder)):
            run.join(seconds)
        return self.find(kind)

    def cancel(self, kind: str) -> None:
        """One whose work is over is left to finish."""
        if (task := self.find(kind)) and (run := _runs.get(task.folder)):
            run.cancel()
            run.join(_SECONDS_TO_STOP)

    def dismiss(self, kind: str) -> None:
        with _turn:
            if (task := self.find(kind)) and not task.is_active:
                replace(task, is_dismissed=True).store()

    def discard(self, kind: str) -> None:
        """Delete all that is kept of this kind."""
        self.cancel(kind)
        with _turn:
            shutil.rmtree(self._folder(kind), ignore_errors=True)

    def _remove_all_but(self, task: Task, other: Task | None = None) -> None:
        for each in self._list(task.kind):
            if each.folder not in (task.folder, other and other.folder):
                shutil.rmtree(each.folder, ignore_errors=True)

    def _folder(self, kind: str) -> Path:
        if kind not in KINDS:
            raise NotFoundError("There is no such task.")
        return self._space.folder / "tasks" / kind

    def _list(self, kind: str) -> list[Task]:
        """The latest first."""
        with _turn:
            folders = [each.parent for each in self._folder(kind).glob("*/task.json") if each.parent.name.isdecimal()]
            return [_load(kind, each) for each in sorted(folders, key=lambda each: -int(each.name))]


def _load(kind: str, folder: Path) -> Task:
    if run := _runs.get(folder):
        return run.task
    stored = read_json(folder / "task.json")
    stored["table"] = stored["table"] and Table(**stored["table"])
    task = Task(kind, folder, **stored)
    return replace(task, state="interrupted") if task.is_active else task


class _Run(threading.Thread):
    """Sees one task through."""

    def __init__(self, task: Task, space: Workspace, order: bytes) -> None:
        super().__init__(daemon=True)
        self.task, self._space, self._order = task, space, order
        self._process: subprocess.Popen[bytes] | None = None
        self._is_cancelled = False

    def cancel(self) -> None:
        from hes.api.workbench.worker import kill_with_children

        with _turn:
            self._is_cancelled = True
            if self._process and self._process.poll() is None:
                kill_with_children(self._process.pid)
            _turn.notify_all()

    def run(self) -> None:
        state, message = "failed", _STOPPED
        try:
            if self._work():
                if finish := KINDS[self.task.kind].finish:
                    find_function(finish)(self._space, self.task)
                state, message = "done", ""
            elif self._is_cancelled:
                state, message = "cancelled", ""
        except (HesError, OSError) as error:
            message = str(error)
        except Exception as error:
            message = report_fault(error)
        with _turn:
            del _runs[self.task.folder]
            _turn.notify_all()
            with suppress(HesError):  # On a full disk, it counts as interrupted.
                replace(self.task, state=state, message=message).store()
                if state == "done":
                    self._space.tasks._remove_all_but(self.task)

    def _work(self) -> bool:
        """Whether it came to a result."""
        with _turn:
            _turn.wait_for(lambda: self._is_cancelled or _count_running() < MOST_WORKERS)
            if self._is_cancelled:
                return False
            self._process = process = _start_worker()
            self.task = replace(self.task, state="running", stage="Starting")
        assert process.stdin is not None
        assert process.stdout is not None
        said: dict[str, Any] = {}
        with suppress(OSError), process:  # The pipe breaks if it is cancelled at once.
            with process.stdin:
                process.stdin.write(self._order)
            for line in process.stdout:
                if line.endswith(b"\n") and "stage" in (said := json.loads(line)):
                    self.task = replace(self.task, stage=said["stage"], steps=tuple(said["steps"]))
        if "failed" in said:
            raise HesError(said["failed"])
        return "done" in said and not self._is_cancelled


_runs: dict[Path, _Run] = {}  # The active ones of all bases.
_turn = threading.Condition()


def _count_running() -> int:
    return sum(each.task.state == "running" for each in _runs.values())


def _start_worker() -> subprocess.Popen[bytes]:
    """In a group of its own, so that Ctrl-C reaches only the server. `-P` keeps the current folder off its path."""
    apart: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS}
    command = [sys.executable, "-P", "-m", "hes.api.workbench.worker"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, **apart)


def find_function(name: str) -> Any:
    return resolve_name(f"hes.api.workbench.{name}")


def report_fault(error: Exception) -> str:
    """The log gets its place but not its words, which may quote a case. Returns what its user is told."""
    import traceback

    place = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("hes.web").error("A task ended in a %s:\n%s", type(error).__name__, place)
    return f"This is a fault in hes ({type(error).__name__}). The service's log says where."
