import numpy as np
import pytest


@pytest.fixture
def loans():
    """Risk follows debt and arrears. Sex goes with it too, the colour of the form is noise, and fraud never occurs."""
    rng = np.random.default_rng(0)
    debt, arrears, male = rng.uniform(0, 100, 400).round(), rng.random(400) < 0.3, rng.random(400) < 0.5
    risky = (debt - 60) / 8 + 3 * arrears + 2 * male - 1 + rng.logistic(size=400) > 0
    return {
        "debt": debt,
        "arrears": arrears,
        "sex": np.where(male, "male", "female"),
        "form": rng.choice(["red", "blue"], 400),
        "fraud": np.zeros(400, dtype=bool),
        "risk": np.where(risky, "high", "low"),
    }
