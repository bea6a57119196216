import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_auditor_passes_the_engine_without_waivers():
    files = sorted([*ROOT.glob("fincad/backtest/*.py"), *ROOT.glob("fincad/prices/*.py")])
    files.append(ROOT / "fincad/experiments/honesty.py")
    assert not [file for file in files if "audit-backtests:" in file.read_text(encoding="utf-8")]
    program = "import sys; from pytest_backtest_audit.cli import main; sys.exit(main())"
    audit = subprocess.run(
        [sys.executable, "-c", program, "check", "--no-cache", "--format", "json", *files],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert audit.returncode == 0, audit.stdout + audit.stderr
    modules = json.loads(audit.stdout)["modules"]
    engine = next(each for each in modules if each["path"] == "fincad/backtest/engine.py")
    assert (engine["status"], engine["findings"]) == ("passed", [])
    assert all(finding["lead"] for each in modules for finding in each["findings"])
