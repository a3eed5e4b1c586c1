"""Beyond one machine: a real Dask cluster on loopback, Dask data frames and folders of Parquet files."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import numpy as np
import pandas as pd
import pytest

import hes
from hes import workers

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


def local_cluster(**options):
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 1}
    return distributed.LocalCluster(
        **options,
        protocol="tcp://",
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=scheduler,
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(n_workers=2) as started:
        yield started


@pytest.fixture(scope="module")
def heart(heart_rules):
    return hes.load(heart_rules)


@pytest.fixture
def frame(heart_cases):
    return pd.read_csv(heart_cases)


def kill_a_busy_worker(cluster, job):
    """Once one fit is done, so that a finished result may be lost as well as a running one."""
    while not job.done():
        states = list(cluster.scheduler.workers.values())
        if any(state.has_what for state in states) and (busy := [each.nanny for each in states if each.processing]):
            (nanny,) = (each for each in cluster.workers.values() if each.address == busy[0])
            os.kill(nanny.pid, 9)
            return True
        sleep(0.01)
    return False


def test_the_saved_bytes_are_those_of_a_local_run_though_a_worker_is_killed(cluster, heart, frame, tmp_path):
    for place in ("here", "there"):
        (tmp_path / place).mkdir()
    cases = frame[:120]
    here = hes.refine(heart, cases, generations=1)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(hes.refine, heart, cases, generations=1, scheduler=cluster.scheduler_address)
        assert kill_a_busy_worker(cluster, job)
    here.base.save(tmp_path / "here" / "new.rules")
    job.result().base.save(tmp_path / "there" / "new.rules")
    assert len(saved(tmp_path / "here")) == 2
    assert saved(tmp_path / "there") == saved(tmp_path / "here")
    assert job.result().to_dict() == here.to_dict()


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_learning_on_a_cluster(cli, cluster, frame, tmp_path):
    frame[:80].to_csv(cases := tmp_path / "cases.csv", index=False)
    for place, flags in {"here": (), "there": ("--scheduler", cluster.scheduler_address)}.items():
        (tmp_path / place).mkdir()
        target = "--target", "heart_disease", "-o", tmp_path / place / "new.rules"
        cli("learn", cases, *target, "--generations", 0, "--no-estimate", *flags)
    assert saved(tmp_path / "there") == saved(tmp_path / "here") != {}


def test_a_task_that_kills_every_worker_is_given_up(cluster):
    with pytest.raises(hes.HesError, match="kept dying"):
        list(workers.run_all([(os._exit, (1,))], scheduler=cluster.scheduler_address))


def test_workers_need_the_same_version(cluster, monkeypatch):
    monkeypatch.setattr(workers, "VERSION", "0.0")
    with pytest.raises(hes.HesError, match=r"does not have hes 0\.0"):
        list(workers.run_all([(abs, (-1,))], scheduler=cluster.scheduler_address))


def test_a_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_FOR_A_WORKER", 0.2)
    with local_cluster(n_workers=0) as empty, pytest.raises(hes.HesError, match="has no workers"):
        list(workers.run_all([(abs, (-1,))], scheduler=empty.scheduler_address))


def test_a_scheduler_that_stops():
    with local_cluster(n_workers=1, processes=False) as doomed:
        results = workers.run_all([(abs, (-1,)), (sleep, (1,))], scheduler=doomed.scheduler_address)
        assert next(results) == 1
        doomed.sync(doomed.scheduler.close)
        with pytest.raises(hes.HesError, match="stopped before the work was done"):
            next(results)


def test_a_wrong_address_gets_one_message(cli, heart_rules, heart_cases, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_TO_ANSWER", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = cli("refine", heart_rules, heart_cases, "-o", tmp_path / "x.rules", "--scheduler", address, status=1)
    (line,) = result.stderr.strip().splitlines()
    assert line.startswith(f"No Dask scheduler answers at {address}.")
    assert not saved(tmp_path)


def assert_same(answers, expected):
    assert list(answers) == list(expected)
    for heading, column in expected.items():
        assert list(answers[heading]) == list(column)


def test_a_dask_frame_is_scored_on_the_cluster(cluster, heart, frame):
    answers = heart.run(dd.from_pandas(frame.set_axis(frame.index * 2), npartitions=4))
    assert answers.npartitions == 4
    with distributed.Client(cluster, set_as_default=False) as client:
        computed = client.compute(answers).result()
    assert list(computed.index) == list(frame.index * 2)
    assert_same(computed, heart.run(frame))


def test_a_dask_frame_is_scored_lazily_and_bad_cells_name_their_place(heart, frame):
    frame.loc[102, "age"] = 500
    parts = dd.from_pandas(frame, chunksize=100)
    answers = heart.run(parts)
    assert len(answers.partitions[0].compute()) == 100
    with pytest.raises(hes.HesError, match=r"cases\.partitions\[1\]: row 3, column age: .*500"):
        answers.compute()
    verdicts = heart.run(parts, skip_bad=True)["heart_disease_verdict"].compute()
    assert list(verdicts.index[verdicts == "invalid"]) == [102]
    assert len(heart.run(parts[parts.age > 999]).compute()) == 0
    with pytest.raises(hes.HesError, match='no column "age"'):
        heart.run(parts.drop(columns="age"))


def test_the_answers_to_a_dask_frame_can_be_saved(heart, frame, tmp_path):
    heart.run(dd.from_pandas(frame, npartitions=3)).to_parquet(tmp_path / "answers")
    assert_same(pd.read_parquet(tmp_path / "answers"), heart.run(frame))


def test_skipped_rows_keep_their_place(heart, frame):
    expected = heart.run(frame)
    frame.loc[1, "age"] = 500
    answers = heart.run(frame, skip_bad=True)
    assert [column[1] for column in answers.values()][:4] == ["", "invalid", "", ""]
    assert np.isnan(answers["heart_disease_score_present"][1])
    assert_same(*({name: np.delete(column, 1) for name, column in each.items()} for each in (answers, expected)))


def test_a_folder_of_parquet_files(cli, heart, heart_rules, frame, tmp_path):
    dd.from_pandas(frame, chunksize=25).to_parquet(folder := tmp_path / "cases")
    frame[50:75].astype({"age": float}).iloc[:, ::-1].rename_axis("__null_dask_index__").to_parquet(
        folder / "part.2.parquet", index=True
    )
    assert_same(heart.run(folder), heart.run(frame))
    cli("run", heart_rules, folder, "-o", tmp_path / "answers.parquet")
    assert list(pd.read_parquet(tmp_path / "answers.parquet").heart_disease_rules) == list(
        heart.run(frame)["heart_disease_rules"]
    )
    frame.loc[252, "age"] = 500
    dd.from_pandas(frame, chunksize=25).to_parquet(folder)
    assert "row 253 (row 3 of part.10.parquet), column age" in cli("run", heart_rules, folder, status=1).stderr
    frame.drop(columns="age").to_parquet(folder / "part.3.parquet")
    assert "only one of part.0.parquet and part.3.parquet has" in cli("run", heart_rules, folder, status=1).stderr
