"""The one way in which commands print JSON."""

import json
import math
from types import SimpleNamespace

from hes.api import Result
from hes.cli.terminal import print_json


def test_json_holds_null_in_place_of_what_is_no_number(capsys):
    details = SimpleNamespace(NaN=[math.nan, 0.1, "Infinity"], ends=(-math.inf, math.inf))
    print_json(Result(details, []).to_dict(), one_line=True)
    (line,) = capsys.readouterr().out.splitlines()
    assert json.loads(line) == {"NaN": [None, 0.1, "Infinity"], "ends": [None, None]}
