import json

BASE = """
INPUT service: number 0 .. 10
  poor = falling(2, 4)
  good = smooth_rising(6, 8)
OUTPUT tip: number 0 .. 30
  small = triangle(0, 5, 10)
  large = triangle(20, 25, 30)
RULE mean: IF service IS poor THEN tip IS small
RULE kind: IF service IS good THEN tip IS large
"""


def test_check(cli, tmp_path):
    (path := tmp_path / "tip.rules").write_text(BASE)
    findings = json.loads(cli("check", path, "-", "--json", input="service,tip\n1,4\n9,26\n").stdout)["findings"]
    assert [(each["kind"], each["example"]) for each in findings] == [
        ("gap", {"service": 5}),
        ("nothing fires", {"service": 5}),
    ]


def test_a_failed_test(cli, tmp_path):
    (path := tmp_path / "tip.rules").write_text(BASE + 'TEST "t": GIVEN service = 9 EXPECT tip = 20 WITHIN 1')
    assert "expected tip = 20 WITHIN 1, but the estimate is 25," in cli("test", path, status=1).stdout


def test_diff_and_review(cli, tmp_path):
    old, new, cases = tmp_path / "old.rules", tmp_path / "new.rules", tmp_path / "cases.csv"
    old.write_text(BASE)
    new.write_text(BASE.replace("(20, 25, 30)", "(15, 20, 25)"))
    cases.write_text("service,tip\n1,4\n5,15\n9,26\n9,19\n10,21\n")
    (change,) = json.loads(cli("diff", old, new, cases, "--json").stdout)["changes"]
    assert (change["covers"], change["fixes"], change["breaks"]) == (3, 2, 1)
    cli("review", old, new, cases, "-o", tmp_path / "final.rules", input="e\nlarge = triangle(18, 22, 26)\n")
    assert "triangle(18, 22, 26)" in (tmp_path / "final.rules").read_text()
