import re
from pathlib import Path

from pytest_backtest_audit.auditors import Context
from pytest_backtest_audit.auditors.hooks import create_auditor
from pytest_backtest_audit.config import parse_settings

PAGE = (Path(__file__).parents[2] / "docs/model-auditors.md").read_text(encoding="utf-8")


def test_every_documented_configuration_is_accepted(tmp_path):
    blocks = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    settings = parse_settings("\n".join(blocks).encode(), tmp_path)
    context = Context(settings, dry_run=True)
    built = [create_auditor(entry, context).name for entry in settings.auditors.values()]
    assert {"gpt", "claude", "bedrock", "gemini", "azure", "openrouter", "ollama"} < {*built}
