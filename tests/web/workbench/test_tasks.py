import subprocess
import sys

import psutil
import pytest

from hes import api
from hes.api.workbench import tasks
from hes.api.workbench.workspace import Workbench
from hes.files import Upload


def list_workers(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [each for each in children if each.status() != "zombie" and "hes.api.workbench.worker" in each.cmdline()]


def edit(space, old, new):
    text = space.file.read().text
    assert old in text
    space.file.save(text.replace(old, new, 1), text, "ann")


def test_training_keeps_a_comment_that_was_typed_meanwhile(space, client):
    table = space.tables.in_use
    first = space.tasks.start("train", "ann", table)
    assert space.tasks.start("train", "bob", table).folder == first.folder
    assert client.get("/workbench/heart/tasks/train").json()["stage"]
    edit(space, "\nOUTPUT", "\n# Ask the ward.\nOUTPUT")
    assert space.tasks.wait("train").state == "done"
    assert space.open_base().network
    assert "# Ask the ward." in space.file.read().text
    assert client.get("/workbench/heart/tasks/train").json() is None
    assert Workbench(space.book).open("heart").tasks.find_done("train").result["notes"]


def test_a_network_is_not_saved_for_rules_that_have_changed(space):
    space.tasks.start("train", "ann", space.tables.in_use)
    edit(space, "\nRULE", "\nRULE mine: IF age > 70 THEN heart_disease IS present\nRULE")
    text, task = space.file.read().text, space.tasks.wait("train")
    assert (task.state, space.file.read().text) == ("failed", text)
    assert "changed meanwhile" in task.message


def test_training_starts_from_a_page_which_moves_on_by_itself(author, space):
    page = author.open("heart/refine")
    author.press("Train the network")
    page.get_by_text("These rules have a network that fits them").wait_for(timeout=60_000)
    assert space.open_base().network


def test_a_failure_has_the_readers_message(space):
    space.tasks.start("train", "ann", space.tables.add(Upload("other.csv", b"a,b\n1,2\n")))
    task = space.tasks.wait("train")
    assert task.state == "failed"
    assert task.message.startswith("other.csv")


def test_a_task_waits_for_room_and_can_be_cancelled_at_any_time(space, monkeypatch):
    text = space.file.read().text
    monkeypatch.setattr(tasks, "MOST_WORKERS", 0)
    space.tasks.start("train", "ann", space.tables.in_use, max_error=0.1)
    assert space.tasks.wait("train", 0.05).state == "waiting"
    space.tasks.cancel("train")
    assert space.tasks.find("train").state == "cancelled"
    monkeypatch.undo()
    assert space.tasks.start_again("train", "ann").settings == {"max_error": 0.1}
    assert space.tasks.wait("train", 0.1).state == "running"
    space.tasks.cancel("train")
    assert (space.tasks.find("train").state, list_workers(), space.file.read().text) == ("cancelled", [], text)


SERVER = """
import sys, time
from hes import api
from hes.api.workbench.workspace import Workbench
space = Workbench(api.open_casebook(sys.argv[1])).open("heart")
space.tasks.start("train", "ann", space.tables.in_use)
while space.tasks.find("train").steps == (0, 0):
    time.sleep(0.01)
print(flush=True)
time.sleep(60)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It looks at niceness.")
def test_no_worker_outlives_a_killed_server(space, folder):
    with subprocess.Popen([sys.executable, "-c", SERVER, folder], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        (worker,) = list_workers(server.pid)
        assert worker.nice() > 0
        server.kill()
    psutil.wait_procs([worker], 3)
    assert not worker.is_running() or worker.status() == "zombie"
    with api.open_casebook(folder) as book:
        task = Workbench(book).open("heart").tasks.find("train")
    assert (task.state, task.result) == ("interrupted", {})
