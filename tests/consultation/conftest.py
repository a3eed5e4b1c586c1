from tests.explanation.conftest import alarm, diabetes, saved  # noqa: F401
