import pytest

import hes


@pytest.fixture
def convert(cli, tmp_path):
    """Convert a text between two suffixes. It gives the new text, or with `status=1` the message."""

    def run(text, source, target="rules", status=0):
        old, new = tmp_path / f"from.{source}", tmp_path / f"to.{target}"
        old.write_bytes(text if isinstance(text, bytes) else text.encode())
        new.unlink(missing_ok=True)
        result = cli("convert", old, new, status=status)
        assert new.exists() == (status == 0)
        return result.stderr if status else new.read_text("utf-8")

    return run


@pytest.fixture
def power(convert):
    """What the heater gives, once imported."""

    def run(text, suffix, room, wind):
        base = hes.parse(convert(text, suffix))
        return base.run([dict(zip(base.rules.inputs, (room, wind), strict=True))])["power_rules"][0]

    return run
