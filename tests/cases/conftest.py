import csv
import io

import pytest

from hes.cases import csv as delimited

RULES = """
INPUT age: number 0 .. 120 "years"
  young = falling(30, 50)
  old   = rising(50, 70)
INPUT monthly_income: number
  CODES 999 = UNKNOWN
INPUT region: NA, EU, "Zürich", None
INPUT grade: 1, 2, 3
INPUT smoker: yes/no
  COLUMN "Smokes?"
  BLANK no
INPUT unused: number
OUTPUT risk: low, high
RULE aged: IF age IS old AND smoker THEN risk IS high
RULE poor: IF monthly_income < 1000.5 THEN risk IS high WITH 0.5
RULE placed: IF region IS NA AND grade IS 3 THEN risk IS high WITH 0.125
DEFAULT risk IS low WITH 0.25
"""
CLEAN = """\
id,age,monthly_income,region,grade,Smokes?,risk
007,63,1234.5,NA,3,yes,high
008,41.5,-950,Zürich,1,no,low
009,,2500,None,2,no,low
"""


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "risk.rules").write_text(RULES, encoding="utf-8")
    return path


@pytest.fixture
def clean():
    return CLEAN


@pytest.fixture
def saved(tmp_path):
    def save(content, name="cases.csv"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def run(cli, rules):
    """The rows that `hes run` prints, as dicts."""
    return lambda *arguments, **more: list(csv.DictReader(io.StringIO(cli("run", rules, *arguments, **more).stdout)))


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Treat a file as small, or as if it were large enough for Polars."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "WORTH_POLARS", 0)
