"""The whole path against a real OpenAI-compatible server: its protocol, not its judgement."""

import json
import os
import socket
import subprocess
import sysconfig
import time
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens, fewest_tokens
from tests.models.desk import LEAKY

pytestmark = pytest.mark.model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCRIPTS = Path(sysconfig.get_path("scripts"))
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def model_folder():
    return snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"])


@pytest.fixture(scope="module")
def tokenizer(model_folder):
    return Tokenizer.from_file(str(Path(model_folder, "tokenizer.json")))


@pytest.fixture
def real_server(model_folder, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [SCRIPTS / "transformers", "serve", model_folder]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    url, log = f"http://127.0.0.1:{port}", tmp_path / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | QUIET, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 300
            while not is_up(url):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.25)
            yield f"{url}/v1"
        finally:
            process.kill()


def is_up(url):
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def test_a_real_server_understands_the_requests(real_server, model_folder, tokenizer, desk):
    audit = desk.audit(
        base_url=real_server,
        model=model_folder,
        api_key_env=None,
        prompt="open",
        max_output_tokens=2,
    )
    # No answer fits two tokens, so the server must have honoured the cap and reported the cut.
    first, second, *_ = audit.transcript
    assert (first["finish"], first["completion_tokens"]) == ("length", 2)
    assert 2 < second["completion_tokens"] <= 8
    assert second["reply"].startswith(first["reply"])
    sent = len(tokenizer.encode(first["system"] + first["prompt"]))
    assert sent <= first["prompt_tokens"] <= sent + 30

    desk.write(
        "pyproject.toml",
        f"""[tool.audit-backtests.auditors.openai]
        model = {json.dumps(model_folder)}
        base-url = "{real_server}"
        max-output-tokens = 1
        prompt = "open"
        """,
    )
    command = [SCRIPTS / "audit-backtests", "check", "strategy.py"]
    command += ["--auditor", "openai", "--format", "json"]
    result = subprocess.run(command, cwd=desk.root, capture_output=True, text=True)
    assert result.returncode == 3, result.stderr
    report = json.loads(result.stdout)
    assert "the model's reply" in report["modules"][0]["errors"][0]
    assert report["usage"]["openai"]["input tokens"] > sent


@pytest.mark.parametrize(
    "text",
    [
        prompts.system_prompt("clean-aware", "auditor"),
        LEAKY,
        Path(prompts.__file__).with_name("chunks.py").read_text(),
        str([round(100 + day * 0.37, 2) for day in range(200)]),
    ],
    ids=["instructions", "backtest", "module", "numbers"],
)
def test_the_estimates_bracket_a_real_tokenizer(tokenizer, text):
    real = len(tokenizer.encode(text))
    assert fewest_tokens(text) <= real <= estimate_tokens(text) <= 1.6 * real
