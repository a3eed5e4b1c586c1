"""Reading a command that hes printed."""

import json
import subprocess
import sys


def arguments_of(command):
    """What this system's own shell passes to hes for that line."""
    echo = f'"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))"'
    return json.loads(subprocess.run(echo + command.removeprefix("hes"), shell=True, capture_output=True).stdout)
