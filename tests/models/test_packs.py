"""What goes in which request, and what is asked again after an edit."""

from collections import Counter

import pytest

from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from tests.models.firm import PEEK, listed, reader, strategy

SMALL = "pack-tokens = 2000"
LIBRARY = "".join(
    f"def trend_{n}(close):\n    return close.shift({n + 1})\n\n\n" for n in range(80)
)


def under_review(text):
    return list(listed(text.partition("\nEND ")[0]))


def files(text):
    return {path for path, _, _ in under_review(text)}


@pytest.fixture
def large(firm):
    firm.configure(options=SMALL)
    firm.write({"lib.py": LIBRARY})
    for n in range(10):
        text = strategy(f"s{n}", "lib", rows=40).replace("close.shift(1)", f"lib.trend_{n}(close)")
        firm.write({f"s{n}.py": text})
    return firm


def test_every_line_is_under_review_once_with_the_definitions_that_it_uses(large):
    assert large.check().status == 0
    seen = Counter(line for text in large.proposals for line in under_review(text))
    written = [row for file in large.root.glob("*.py") for row in file.read_text().splitlines()]
    assert (len(seen), set(seen.values())) == (sum(map(bool, written)), {1})
    assert len(large.proposals) > 4
    for n in range(10):
        (text,) = [text for text in large.proposals if f"s{n}.py" in files(text)]
        assert f"def trend_{n}(close)" in text


def test_a_library_is_shown_with_its_callers(large):
    large.check("lib.py")
    (text,) = large.proposals
    assert "lib.trend_7(close)" in text


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("s0.py", "rolling(9)", "rolling(9, min_periods=1)"),
        ("s3.py", "import lib\n", "import lib\nimport os\n\nFEE = 1\n"),
        ("s5.py", "sharpe_s5", "x = 1\n" * 150 + "sharpe_s5"),
        ("lib.py", "def trend_0(", "import os\ndef trend_0("),
    ],
)
def test_an_edit_leaves_the_other_packs_verdicts_standing(large, name, old, new):
    large.check()
    (before,) = [files(text) for text in large.proposals if name in files(text)]
    large.edit(name, old, new)
    large.check()
    assert large.proposals
    assert set().union(*map(files, large.proposals)) == before


def test_a_pull_request_shows_its_diff_and_asks_only_about_what_it_touches(large):
    large.commit()
    large.edit("lib.py", "close.shift(4)\n", f"{PEEK}\n")
    report = large.check("--changed-since", "HEAD")
    assert report.statuses["s3.py"] == "failed"
    assert "where the change bears on it" in report.text
    assert 1 <= len(large.proposals) <= 2
    for text in large.proposals:
        assert files(text) & {"lib.py", "s3.py"}
        assert f"-     return close.shift(4)\n+     return {PEEK}" in text
    asked = set(map(frozenset, map(files, large.proposals)))
    large.commit()
    large.check()
    assert asked.isdisjoint(map(frozenset, map(files, large.proposals)))


def test_a_backtest_that_a_change_reaches_in_no_line_is_read_whole(firm):
    firm.write({"gone.py": "LAG = 1\n", "a.py": strategy("a", "gone")})
    firm.commit()
    (firm.root / "gone.py").unlink()
    firm.check("--changed-since", "HEAD")
    assert list(map(files, firm.proposals)) == [{"a.py"}]


def test_a_secret_that_a_change_removes_is_not_sent(firm):
    firm.write({"a.py": strategy("a") + 'password = (\n    "hunter2"\n)\n'})
    firm.commit()
    firm.edit("a.py", '"hunter2"', "None")
    firm.check("--changed-since", "HEAD")
    assert '-     "<masked>"' in firm.proposals[0]


def test_small_scripts_of_one_folder_share_a_request_only_if_both_are_audited(firm):
    firm.write({name: strategy("a") for name in ("one/a.py", "one/b.py", "two/c.py")})
    firm.check()
    assert sorted(map(sorted, map(files, firm.proposals))) == [
        ["one/a.py", "one/b.py"],
        ["two/c.py"],
    ]
    firm.check("one/a.py")
    assert list(map(files, firm.proposals)) == [{"one/a.py"}]


def test_an_excluded_caller_is_not_sent(firm):
    firm.configure('exclude = ["private.py"]')
    firm.write({"a.py": strategy("a"), "private.py": strategy("private", "a")})
    firm.check("a.py")
    assert "private" not in firm.proposals[0]


LOADS = """\
settings = yaml.safe_load(open("conf/desk.yaml"))
rows = read_sql((HERE / "sql" / "bars.sql").read_text())
"""


def test_settings_and_sql_go_with_the_code_and_can_be_cited(firm):
    yaml = "lag: 1\npassword: hunter2\n"
    firm.write(
        {"a.py": strategy("a") + LOADS, "conf/desk.yaml": yaml, "sql/bars.sql": "SELECT 1\n"}
    )
    firm.commit()
    assert firm.check().status == 0
    assert files(firm.proposals[0]) == {"a.py", "conf/desk.yaml", "sql/bars.sql"}
    assert "hunter2" not in firm.proposals[0]
    firm.edit("sql/bars.sql", "1", f"lead(close) -- as {PEEK}")
    shown = firm.run("check", "--auditor", "reviewer", "--changed-since", "HEAD")
    assert (shown.status, "1 | SELECT lead(close)" in shown.text) == (1, True)


def test_a_cited_setting_shows_no_secret_in_a_report_or_the_baseline(firm):
    firm.write({"a.py": strategy("a") + LOADS, "conf/desk.yaml": "db: {lag: -1, pwd: hunter2}\n"})
    firm.reads(reader(words="lag: -1"))
    said = firm.run("check").text + firm.run("baseline").text
    said += (firm.root / "audit-backtests-baseline.json").read_text()
    assert ("hunter2" in said, said.count("lag: -1"), firm.check().status) == (False, 2, 0)


def test_loaded_files_that_are_private_or_large_stay_behind(firm, tmp_path):
    names = ["local.yaml", "secrets.toml", "link.yaml", "kept.yaml", "big.json"]
    firm.configure('exclude = ["kept.yaml"]')
    firm.write({name: "PRIVATE: 1\n" for name in names if name != "link.yaml"})
    firm.write({"big.json": "PRIVATE " * 3000, ".gitignore": "local.yaml\n"})
    firm.write({"a.py": strategy("a") + "".join(f'yaml.load("{name}")\n' for name in names)})
    (tmp_path / "outside.yaml").write_text("PRIVATE: 1\n")
    (firm.root / "link.yaml").symlink_to(tmp_path / "outside.yaml")
    report = firm.check()
    assert "PRIVATE" not in firm.proposals[0]
    assert "big.json was not sent" in report.text


def test_every_request_fits_a_small_window(large):
    large.configure(options="context-tokens = 4096")
    large.write({"s0.py": strategy("s0", "lib", rows=300) + f"x = {PEEK}\n" * 9})
    assert len(large.check().findings) >= 9
    for call in large.server.calls:
        assert estimate_tokens(call.system + call.user) + 2 * call.cap <= 4096


def test_a_long_docstring_is_cut_to_its_summary_but_no_code_is(firm):
    docstring = '"""Summary.\n' + "    Detail.\n" * 9 + '    """'
    beside = f"def g(close):\n    {docstring.replace('Detail', 'Kept')}; return {PEEK}\n"
    firm.write({"a.py": f"def f():\n    {docstring}\n{beside}" + strategy("a")})
    assert firm.check().status == 1
    assert (firm.proposals[0].count("Detail."), firm.proposals[0].count("Kept.")) == (3, 9)
