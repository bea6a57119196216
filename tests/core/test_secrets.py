"""Which text is taken for a credential, and which is left as it is."""

import re
import subprocess
import sys

import pytest

from pytest_backtest_audit.secrets import MASK, mask_secrets, mask_settings


@pytest.mark.parametrize(
    "template",
    [
        'API_KEY = "%s"',
        "password: str = '%s'",
        'broker = Broker(api_secret="%s", paper=True)',
        'config = {"apiKey": "%s"}',
        'os.environ["ALPACA_SECRET_KEY"] = "%s"',
        'key = os.getenv("POLYGON_API_KEY", "%s")',
        'SECRET = (\n    "%s"\n)',
        'quandl.ApiConfig.api_key = """%s"""',
        'url = "https://data.example/v1?symbol=A&apikey=%s"',
        'engine("postgresql://quant:%s@db/prices")',
        'connect("Server=db;Uid=quant;Pwd=%s;")',
        'connect("host=db user=quant password=%s")',
        'headers = {"Authorization": "Bearer %s"}',
        'BROKER_TOKEN = "%s"',
        'FRED_KEY = "%s"',
        'API_KEY = f"%s"',
        'headers = {"APCA-API-SECRET-KEY": "%s"}',
        'headers = {"Authorization": "%s"}',
        'API_KEY, API_SECRET = "horse", "%s"',
        'parser.add_argument("--api-key", type=str, default="%s")',
        "jq.auth('13800000000', '%s')",
        'mail.login(\n    user,\n    "%s",\n)',
        'get(url, auth=("me", "%s"))',
        'HTTPBasicAuth("me", "%s")',
        "ts.set_token('%s')",
        'url = base + "?symbol=" + symbol + "&api_token=" + "%s"',
        'url = "https://data.example/?s={}&apikey={}".format(symbol, "%s")',
        'url = "https://data.example/?apikey=%%s" %% "%s"',
        'url = "https://data.example/eod?access_key=%s&symbols=SPY"',
        'engine("mysql://quant@desk:a/b@%s@db/prices")',
        'connect("password=%s dbname=bars")',
        'pro = ts.pro_api(token=given or "%s")',
        'jq.auth(os.getenv("JQ_USER"), "%s")',
        'TqApi(auth=TqAuth("me", "%s"))',
        'account = dict(pw="%s")',
        'request.add_header("X-Api-Key", "%s")',
        'value = os.environ.get("DATA_TOKEN", "%s")',
        'value = os.getenv("FRED_KEY") or "%s"',
        'tiingo_key = "%.7shorsestaple"',
        'headers = {"Subscription-Key": "%.7shorsestaple"}',
        "# password: %s",
        'def fetch(symbol, api_key="%s"):\n    pass',
        'k = "%s"\nget(url, params={"apikey": k})',
        'self.k = "%s"\nurl = f"https://data.example/?token={self.k}"',
        'secret = "a" if paper else ("abc"\n    "%s")',
        'password = b"%s".decode()',
        'API_KEYS = ["abc", "%s"]',
        'def get_api_key():\n    return "%s"',
        'if password == "%s":\n    pass',
        'params = [("api_key", "%s")]',
        'setattr(client, "secret", "%s")',
        'api_key: SecretStr = SecretStr("%s")',
        'fred = Fred("%.7shorsestaple")',
        'name = "\u4e2d\u6587"; ts.set_token("%s")',
        '# ts.set_token("%s")',
        'Call `ts.set_token("%s")` first.',
        '%%time ts.set_token("%s")\n!ls',
        'print "old"\nmail.login(\n    user,\n    "%s")',
        '        ts.pro_api("%s"),',
        """body = '{"password": "%s"}'""",
        '!curl -H "X-Api-Key: %s" data.example',
        "!fetch --api-key %s",
        'ek.set_app_key("%s")',
        'fetch("SPY", "%.7shorsestaples")',
        "# Polygon key %.7shorsestaples (free tier)",
        "%%%%writefile desk.yaml\npassword: %s",
        "fetch()  # my old API key = %s",
        "%%env DATA_TOKEN=%s",
        'hook = "https://hooks.slack.com/services/T0/B0/%s"',
        "# the old one was sk-%s",
        'PEM = """-----BEGIN RSA PRIVATE KEY-----\n%.7s\nabc\n-----END RSA PRIVATE KEY-----"""',
    ],
)
def test_secrets_are_masked_and_lines_keep_their_numbers(template):
    text = template % "hunter2-horse-staple"
    masked = mask_secrets(text)
    assert not re.search("hunter2|horse", masked)
    assert mask_secrets(masked) == masked
    assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "literal",
    [
        "9f8b7c6d5e4a39281706f5e4d3c2b1a0",
        "PKX7Q2M9ZL4TB8RW1N5C",
        "qWeRtYuiOpAsDfGh7KlZxCvBnMqAzWsX",
        "abcdefabcdefabcdefabcdefabcdef12345678",
        "123e4567-e89b-42d3-a456-426614174000",
    ],
)
def test_a_random_literal_is_masked_whatever_it_is_called(literal):
    assert mask_secrets(f"api = connect('{literal}')") == f"api = connect('{MASK}')"
    assert mask_secrets(f"run()  # was {literal}.") == f"run()  # was {MASK}."
    assert literal not in mask_secrets(f"get('https://node.example/v3/{literal}')")


def test_a_key_argument_in_capitals_is_masked():
    assert mask_secrets("TimeSeries(key='QWERTYUIOP12ASDF')") == f"TimeSeries(key='{MASK}')"


@pytest.mark.parametrize(
    "code",
    [
        'frame.sort_values(key="close")',
        'token = "ETH-PERP"',
        'label_key = "forward_return_21d"; sort_key = "CommonStockSharesOutstanding"',
        'stream = "wss://stream.example:9443/ws/btcusdt@trade"',
        'auth(os.environ["JQ_USER"], os.getenv("JQ_PASSWORD"))',
        'column = options.get("key", "close")',
        'url = "https://data.example/?apikey=" + key + "&from=" + start',
        "# -----BEGIN PRIVATE KEY-----\nsignal = close.shift(-1)\n# -----END PRIVATE KEY-----",
        'features = ["ret_5d_lag1_z20_ma3", "AAPL240119C00150000", "fwd_return_21d"]',
        'start = "2020-01-01T09:30:00"',
        'api_key = os.environ["API_KEY"]',
        'model = "claude-3-5-sonnet-20241022"',
        'names = ["RandomForestClassifier", "CommonStockSharesOutstanding"]',
        'bypass = "none"; risk = "task-based-rebalancing-rule"',
        'connect(user="quant", password=password)',
        'login(user, password); frame = load("prices.csv")',
        'key, secret = read_pair("keys.txt")',
        "# the secret: buy what rose last year",
        "ema12x26x9Sig2Lag1 = ema12x26x9Sig2.shift(1)",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert mask_secrets(code) == code


@pytest.mark.parametrize(
    ("prefix", "length"), [("AKIA", 16), ("ghp_", 36), ("sk_live_", 24), ("sq0csp-", 43)]
)
def test_an_issuers_format_is_masked_wherever_it_stands(prefix, length):
    assert mask_secrets(f"Use {prefix}{'A' * (length - 1)}7 here") == f"Use {MASK} here"


def test_the_scanner_is_not_imported_for_ordinary_code():
    code = "import sys; from pytest_backtest_audit.secrets import mask_secrets\n"
    code += """mask_secrets('frame.sort_values(key="forward_return_of_21_days")')\n"""
    code += "sys.exit('detect_secrets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "template",
    [
        "password: %s",
        "  - api key = %s  # mine",
        "broker: {user: me, secret: %s}",
        "credentials:\n  user: me\n  phrase: %s",
        "private_key: |\n  %s",
        '"tiingo_key": "%s",',
        "url: postgresql://me:%s@db/prices",
        "CREATE USER quant PASSWORD '%s';",
    ],
)
def test_settings_lose_their_secrets_and_keep_the_rest(template):
    masked = mask_settings(template % "hunter2horsestaple" + "\nlag: -1\nsort_key: close\n")
    assert "hunter2" not in masked
    assert masked.endswith("\nlag: -1\nsort_key: close\n")
