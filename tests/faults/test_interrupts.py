"""Ctrl-C, which a terminal sends to the workers as well, gets one message."""

import signal

import pytest

# The blow falls on the whole process group, once the first worker has Python's own handler but no task yet.
SCENE = """
import os, signal, time
from pathlib import Path
from joblib.externals.loky.backend.popen_loky_posix import Popen

signal.signal(signal.SIGINT, signal.default_int_handler)
Path("hooks").mkdir()
Path("hooks/sitecustomize.py").write_text('''
import pathlib, sys, time
if "--process-name" in sys.orig_argv:
    pathlib.Path("started").touch()
    time.sleep(5)
''')
os.environ["PYTHONPATH"] = "hooks"
launch = Popen._launch

def launch_and_strike(*arguments):
    Popen._launch = launch
    launch(*arguments)
    while not Path("started").exists():
        time.sleep(0.01)
    os.killpg(0, signal.SIGINT)
    time.sleep(0.3)

Popen._launch = launch_and_strike
"""


@pytest.mark.skipif(not hasattr(signal, "pthread_sigmask"), reason="Needs signal masks.")
@pytest.mark.parametrize("command", ["learn cases.csv --target y -o new.rules", "compare cases.csv --target y"])
def test_ctrl_c_while_the_workers_start(process, folder, command):
    result = process(f"{command} --jobs 2", SCENE, start_new_session=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr.strip()) == (1, b"", b"Aborted!")
    assert not (folder / "new.rules").exists()
