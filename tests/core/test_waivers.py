import json

import pytest

from tests.core.support import CALLER, CLEAN, FLAWED, HELPER, notebook

REASON = "an oracle, as an upper bound"


def commented(code, line, comment):
    lines = code.splitlines()
    lines[line - 1] += f"  {comment}"
    return "\n".join(lines) + "\n"


def waived(code, line=3, target="future-shift"):
    return commented(code, line, f"# audit-backtests: ignore[{target}] {REASON}")


def notices(outcome):
    return [(each["line"], each["message"]) for each in json.loads(outcome.out)["notices"]]


@pytest.mark.parametrize(
    ("line", "comment"),
    [
        (3, f"# audit-backtests: ignore[future-shift] {REASON}"),
        (4, f"# audit-backtests: ignore[lookahead_bias] {REASON}"),
        (3, f"#Audit-Backtests:ignore [ Future-Shift ] - {REASON}"),
        (3, f"# type: ignore # audit-backtests: ignore[future-shift] {REASON}  # noqa: E501"),
    ],
)
def test_a_waiver_on_any_cited_line_passes_the_module_and_is_recorded(desk, line, comment):
    desk.write({"a.py": commented(FLAWED, line, comment)})
    outcome = desk.check()
    assert (outcome.status, notices(outcome)) == (0, [])
    assert [each["waiver"]["reason"] for each in outcome.modules["a.py"]["waived"]] == [REASON]
    assert "1 waived" in desk.run("check").out


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("# audit-backtests: ignore[future-shift]", "give a reason"),
        ("# audit-backtests: ignore[future-shift] --  # noqa", "give a reason"),
        ("# audit-backtests: ignore it is fine", "write `# audit-backtests: ignore[FLAW_OR_RULE]"),
        ("# audit-backtests: ignore[lookahead] it is fine", "did you mean `lookahead_bias`?"),
        ("# audit-backtests: ignore[data_snooping] it is fine", "stale waiver"),
    ],
)
def test_a_faulty_waiver_waives_nothing_and_says_why(desk, comment, message):
    desk.write({"a.py": commented(FLAWED, 3, comment)})
    outcome = desk.check()
    assert outcome.status == 1
    [(line, said)] = notices(outcome)
    assert line == 3
    assert message in said


def test_a_waiver_on_another_line_or_in_a_string_waives_nothing(desk):
    in_string = commented(FLAWED, 3, f'; "# audit-backtests: ignore[future-shift] {REASON}"')
    desk.write({"a.py": waived(FLAWED, line=1), "b.py": in_string})
    assert {module["status"] for module in desk.check().modules.values()} == {"failed"}


def test_a_waiver_in_a_notebook_holds_for_its_own_cell(desk):
    elsewhere = waived("a = 1\nb = 2\nc = 3\n")
    desk.write({"a.ipynb": notebook(waived(FLAWED)), "b.ipynb": notebook(elsewhere, FLAWED)})
    assert [module["status"] for module in desk.check().modules.values()] == ["passed", "failed"]


def test_a_stale_waiver_is_reported_and_does_not_fail(desk):
    desk.write({"a.py": waived(CLEAN)})
    outcome = desk.run("check")
    assert outcome.status == 0
    assert "a.py:3: stale waiver: no `future-shift` finding cites this line" in outcome.out


def test_two_waivers_of_one_finding_are_both_in_use(desk):
    desk.write({"a.py": waived(waived(FLAWED), line=4)})
    assert notices(desk.check()) == []


def test_a_waiver_is_not_called_stale_by_a_run_that_could_not_know(desk):
    desk.write({"a.py": waived(FLAWED), "broken.py": waived(FLAWED) + "def ("})
    assert notices(desk.check("--ignore", "future-shift", "a.py")) == []
    assert notices(desk.check("broken.py")) == []


def test_a_waiver_in_a_helper_serves_the_backtest_that_imports_it(desk):
    desk.write({"helper.py": waived(HELPER, line=2), "a.py": CALLER})
    outcome = desk.check()
    assert (outcome.status, notices(outcome)) == (0, [])

    desk.write({"helper.py": waived(HELPER.replace("-1", "1"), line=2)})
    assert [line for line, _ in notices(desk.check())] == [2]
    assert notices(desk.check("a.py")) == []


def test_a_waiver_survives_a_formatter_that_wraps_its_line(desk):
    wrapped = FLAWED.replace("close.shift(-1) > close", "(\n    close.shift(-1) > close\n)")
    after = "unrelated = (\n    1\n)\n"
    desk.write({"a.py": waived(wrapped, line=5), "b.py": waived(FLAWED + after, line=7)})
    assert [module["status"] for module in desk.check().modules.values()] == ["passed", "failed"]
