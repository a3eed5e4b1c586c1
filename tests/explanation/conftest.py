import pytest

import hes
from hes.network.network import Network

DIABETES = """
TITLE "Diabetes"
INPUT glucose: number 30 .. 400 "mg/dl"
  ASK FIRST "Glucose after the load?"
  normal = falling(100, 140)
  high = rising(140, 180)
INPUT weight: number 20 .. 300 "kg"
INPUT height: number 1 .. 2.3 "m"
INPUT sex: female, male PROTECTED
INPUT gestational: yes/no ONLY IF sex IS female ELSE no
DERIVED bmi: number = weight / height ^ 2
  obese = rising(28, 33)
CONCEPT at_risk "signs of insulin resistance"
OUTPUT diabetes: negative, positive
  ADVICE positive "Refer for a second test."
RULE signs: IF bmi IS obese OR gestational THEN at_risk
RULE likely: IF at_risk AND glucose IS SOMEWHAT high THEN diabetes IS positive WITH 0.8
DECISIVE RULE diagnostic: IF glucose >= 200 THEN diabetes IS positive BECAUSE "The diagnostic threshold."
DEFAULT diabetes IS negative WITH 0.3
"""

ALARM = """
INPUT pressure: number 0 .. 200 "bar"
  high = rising(90, 110)
INPUT leak: yes/no
CONCEPT strained
OUTPUT state: fine, faulty
RULE strain: IF pressure IS high THEN strained
RULE stressed: IF strained THEN state IS faulty
DEFAULT state IS fine WITH 0.5
"""


@pytest.fixture(scope="session")
def diabetes():
    return hes.parse(DIABETES)


@pytest.fixture
def saved(tmp_path):
    """Write a base, or the text of one, and give its path."""

    def save(base):
        (hes.parse(base) if isinstance(base, str) else base).save(tmp_path / "base.rules")
        return tmp_path / "base.rules"

    return save


@pytest.fixture(scope="session")
def alarm():
    """A base whose network moved a term up, and learnt that a leak matters."""
    wiring = (
        ALARM.replace("rising(90, 110)", "rising(95, 115)") + "RULE direct_1: IF leak THEN state IS faulty WITH 0.6"
    )
    return hes.KnowledgeBase(hes.parse(ALARM).rules, Network.from_votes(hes.parse(wiring).rules))
