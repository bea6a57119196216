import pytest

from pytest_backtest_audit.findings import Coverage, Evidence, Loss, ModuleResult, Waived, Waiver
from pytest_backtest_audit.gate.verdict import Notice, Run
from pytest_backtest_audit.reports import FORMATS, render, text
from pytest_backtest_audit.sources import Project
from tests.core.support import FLAWED, finding, write

SECRET = "correct-horse-battery"
CODE = f'close = fetch("SPY", password="{SECRET}").shift(-1); user = login("me", "hunter2")\n'


@pytest.mark.parametrize("format_name", FORMATS)
def test_no_part_of_a_report_holds_a_secret(tmp_path, format_name):
    write(tmp_path, {"a.py": CODE})
    quoting = f"`{SECRET}` and `{SECRET[:15]}...` and 'hunter2'"
    telling = f"refused: https://me:{SECRET}@example.com"
    span = Evidence("a.py", 1, 1, quoting)
    found = finding(span, message=quoting, fix=quoting, notes=(quoting,), other_paths=((span,),))
    waived = Waived(found, Waiver("a.py", None, 1, "x", f"password: {SECRET}"), new=True)
    lost = Coverage(lost=(Loss("a.py", None, 1, quoting),))
    modules = (
        ModuleResult("a.py", (found,), (telling,), (waived,), (found,), (telling,)),
        ModuleResult("b.py", coverage=lost, checked=False),
    )
    run = Run(modules, Project(tmp_path), (Notice(quoting, "a.py", None, 1, fails=True),))
    report = render(format_name, run) + text.render(run, verbose=True) * (format_name == "text")
    assert "masked" in report
    assert "horse" not in report
    assert "hunter2" not in report


@pytest.mark.parametrize("cited", ["fetch", "shift(-1)", "login"])
def test_an_underline_stays_under_its_code(tmp_path, cited):
    write(tmp_path, {"a.py": CODE})
    start = CODE.index(cited)
    found = finding(Evidence("a.py", 1, 1, "", None, start, start + len(cited)))
    quote, underline = text.diagnostic(found, Project(tmp_path)).splitlines()[3:5]
    assert quote[underline.index("^") : len(underline)] == cited


def test_a_secret_is_known_by_a_name_on_a_line_that_is_not_quoted(tmp_path):
    write(tmp_path, {"a.py": f'password = (\n    "{SECRET}"); x = 1\n'})
    assert '"<masked>"); x = 1' in text.diagnostic(finding(("a.py", 2)), Project(tmp_path))


def test_an_auditors_key_is_hidden_however_plain_it_looks(desk, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    desk.write({"a.py": FLAWED.replace("> close\n", f"> close  # was {SECRET}\n")})
    assert "# was <masked>" in desk.run("check").out


def test_an_error_message_holds_no_secret(desk):
    outcome = desk.run("check", "--auditor", "sk-" + "a1" * 12)
    assert "<masked>" in outcome.err
    assert "a1a1" not in outcome.err
