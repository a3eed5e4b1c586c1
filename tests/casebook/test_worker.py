import csv

import psutil

from hes.api.workbench.workspace import Workbench


def test_a_worker_learns_from_the_records_and_no_password_is_left_about(book, heart_rules, heart_cases):
    (book.folder / "coronary.rules").write_bytes(heart_rules.read_bytes())
    rows = list(csv.DictReader(heart_cases.read_text().splitlines()))[:20]
    for number, row in enumerate(rows):
        book.record("coronary", f"P{number}", {key: x for key, x in row.items() if x and key != "heart_disease"}, "bob")
    outcomes = [{"id": f"P{number}", "heart_disease": row["heart_disease"]} for number, row in enumerate(rows)]
    book.tables.enter_outcomes("coronary", outcomes, "bob")
    space = Workbench(book).open("coronary")
    space.tasks.start("train", "ann", space.tables.get("recorded"))
    space.tasks.wait("train", 0.2)
    (command,) = (x for each in psutil.Process().children() if "hes.api.workbench.worker" in (x := each.cmdline()))
    assert "s3cret" not in " ".join(command)
    task = space.tasks.wait("train")
    assert (task.state, bool(space.open_base().network)) == ("done", True)
    assert "of the 20 cases" in task.result["notes"][0]
    assert not [each for each in space.folder.rglob("*.json") if "s3cret" in each.read_text()]
