"""Which edits remove a safeguard, by syntax alone. «old|new» marks what an edit changes."""

import re
from pathlib import Path

import pytest

from pytest_backtest_audit.gate.safeguards.code import Code, read_lines
from pytest_backtest_audit.gate.safeguards.edits import Edits
from pytest_backtest_audit.gate.safeguards.removals import Comparison
from pytest_backtest_audit.sources import Source

LAG, GAP, COST, HOLDOUT = "a lag", "a gap", "a cost", "a holdout"
WINDOW, FILL, SPLIT = "a trailing window", "a forward fill", "an unshuffled split"

# Each with the safeguard that it removes, and the line of the new code that is cited.
REMOVALS = [
    (LAG, 1, "held = signal«.shift(1)|»"),
    (LAG, 1, "held = signal.shift(«1|0»).fillna(0)"),
    (LAG, 1, "held = signal.shift(«lag|-lag»)"),
    (LAG, 2, "«held|w» = signal«.shift()|»\nrun(«held|w»)"),
    (LAG, 1, "«held|w» = (a > b).astype(int)«.shift()|»\nrun(«held|w»)"),
    (LAG, 1, "held = «signal.shift(1)|entries»"),
    (LAG, 1, "pnl = np.sign(ret«.shift(1)|») * ret"),
    (LAG, 1, "pnl = bars.signal«.shift(1)|» * bars.ret - «0.1|0.2»"),
    (LAG, 1, "df['w'] = df.groupby('ticker')['score']«.shift(1)|»"),
    (LAG, 1, "held = «np.roll(signal, 1)|signal»"),
    (LAG, 1, "df = df.with_columns(held=pl.col('signal')«.shift(1)|»)"),
    (LAG, 1, "df.loc[df['low'] < df['band']«.shift()|», 'buy'] = 1"),
    (LAG, 1, "level = high.rolling(20«, closed='left'|»).max()"),
    (LAG, 1, "broker.submit(weights«.shift(1)|», prices)"),
    (LAG, 2, "for i in bars:\n  if signal[i« - 1|»] > 0:\n    buy(price[i])"),
    (LAG, 1, "entry_price = df['open'].iloc[i« + 1|»]"),
    (LAG, 3, "s = a > b\n«s = s.shift(1)\n|»x = 1\nrun(s)"),
    (LAG, 2, "def f(df):\n«  df['w'] = df['w'].shift(1)\n|»  return df\nrun(f(df)['w'])"),
    (LAG, 1, "«held = signal.shift(1)\n|»pnl = «held|signal» * ret"),
    (LAG, 2, "df['held'] = df['signal'].shift(1)\npnl = df[«'held'|'signal'»] * df['ret']"),
    (LAG, 1, "BARS = «1|0»\nheld = signal.shift(BARS)"),
    (LAG, 1, "def hold(signal, by=«1|0»):\n  return signal.shift(by)"),
    (LAG, 1, "engine.run(signal, execution_delay=«1|0»)"),
    (LAG, 1, "held = signal«.shift(1)|»\n«|vix = vix.shift(1)»"),
    (LAG, 2, "def f(s):\n  return s«.shift(1)|»\n«|def g(t):\n  t = t.shift(1)»"),
    (LAG, 3, "def «f|g»(s):\n  s = s.clip(0, 1)\n  return s«.shift(1)|»"),
    (WINDOW, 1, "trend = close.rolling(5«|, center=True»).mean()"),
    (WINDOW, 1, "CENTRED = «False|True»\ntrend = close.rolling(5, center=CENTRED).mean()"),
    (WINDOW, 1, "z = (x - x«.rolling(60)|».mean()) / x.rolling(60).std()"),
    (WINDOW, 1, "cut = df['vol']«.expanding()|».quantile(0.9)"),
    (WINDOW, 1, "peak = close.«cummax|max»()"),
    (WINDOW, 1, "level = np.mean(close«[i - 20 : i]|»)"),
    (WINDOW, 1, "history = prices.iloc[i - 60 : i«| + 5»]"),
    (WINDOW, 1, "history = prices«.loc[:today]|»"),
    (WINDOW, 1, "scaler.fit(«X_train|X»)"),
    (WINDOW, 1, "scaler.fit(«X_train|pd.concat([X_train, X_test])»)"),
    (HOLDOUT, 1, "known = prices«.iloc[: -self.settings.holdout_days]|»"),
    (HOLDOUT, 1, "history = prices«.loc[:'2019']|»"),
    (FILL, 1, "macro = macro.reindex(days).«ffill|bfill»()"),
    (FILL, 1, "macro = macro.«fillna(method='pad')|interpolate()»"),
    (FILL, 1, "macro.«ffill|bfill»(inplace=True)"),
    (FILL, 1, "both = pd.merge_asof(a, b, on='date'«|, direction='nearest'»)"),
    (SPLIT, 1, "a, b = train_test_split(X«, shuffle=False|»)"),
    (SPLIT, 1, "folds = KFold(5«|, shuffle=True»)"),
    (SPLIT, 1, "folds = «TimeSeriesSplit|KFold»(5)"),
    (SPLIT, 1, "cross_val_score(m, X, y, cv=«TimeSeriesSplit(5)|5»)"),
    (GAP, 1, "folds = TimeSeriesSplit(5«, gap=10|»)"),
    (GAP, 1, "folds = TimeSeriesSplit(5, gap=«horizon|0»)"),
    (GAP, 1, "EMBARGO_DAYS = «5|0»"),
    (GAP, 1, "X_train = X[: cut« - horizon|»]"),
    (GAP, 1, "test = rows.iloc[split« + 5|» :]"),
    (GAP, 1, "start = end« + pd.Timedelta(days=embargo)|»"),
    (GAP, 2, "train = rows[:cut]\n«train = train[:-5]\n|»model.fit(train)"),
    (COST, 1, "pnl = held * ret« - held.diff().abs() * 0.001|»"),
    (COST, 1, "pnl = gross - fees« - slippage|»"),
    (COST, 1, "pnl = gross - turnover * «0.001|0»"),
    (COST, 1, "price = bar.open« * (1 + self.slippage)|»"),
    (COST, 1, "FEE_BPS = «5|0.0»"),
    (COST, 1, "parser.add_argument('--commission', default=«0.001|0»)"),
    (COST, 1, "settings = {'fees': «0.001|None»}"),
    (COST, 1, "Backtest(bars, Cross, cash=1e4«, commission=0.002|»).run()"),
    (COST, 3, "def run(fee=0):\n  pass\nrun(«fee=0.001|»)"),
    (COST, 1, "«cerebro.broker.setcommission(commission=0.001)\n|»cerebro.run()"),
    (COST, 1, "«cerebro.broker.set_slippage_perc(0.001)\n|»cerebro.run()"),
    (COST, 2, "pnl = held * ret\n«charge = turnover * fee\npnl -= charge\n|»print(pnl.sum())"),
    (COST, 1, "«net = gross - costs\n|»print(«net|gross».sum())"),
]
HARMLESS = [
    "stem = name«[: -len(suffix)]|»",
    "history = prices.iloc[: -«test_days|holdout_days»]",
    "held = signal.shift(«1|2»)",
    "held = signal.shift(«2|1»)",
    "held = signal.shift(«1|periods=LAG»)",
    "held = «signal.shift(1)|(\n  signal\n  .shift( 1 )  # a day\n)»",
    "BARS = «1|2»\nheld = signal.shift(BARS)",
    "both = «a.shift(1) * b.shift(1)|(a * b).shift(1)»",
    "held = signal«.shift(1)|»\npnl = held«|.shift(1)» * ret",
    "signal = «a > b|(a > b).shift(1)»\nheld = signal«.shift(1)|»",
    "s = «a > b|(a > b).shift(1)»\n«s = s.shift(1)\n|»run(s)",
    "«|held = signal.shift(1)\n»pnl = «signal.shift(1)|held» * ret",
    "def f(s):\n  return s«.shift(1)|»\nheld = f(signal)«|.shift(1)»",
    "def run(w):\n  return w«|.shift(1)» * ret\nrun(signal«.shift(1)|»)",
    "def late(s):\n  return s.shift(1)\nheld = «signal.shift(1)|late(signal)»",
    "held = «signal.shift(1)|tools.apply_lag(signal)»",
    "«def unused(s):\n  s = s.shift(1)\n  return s\n|»x = 1",
    "«feature = volume.shift(1)\n|»x = 1",
    "ret = «close / close.shift(1) - 1|close.pct_change()»",
    "up = close > close.«shift(1)|rolling(5).mean()»",
    "cross = (a > b)« & (a.shift(1) <= b.shift(1))|»",
    "label = close«.shift(-1)|»",
    "trend = close.rolling(«5|20»).«mean|median»()",
    "trend = close.rolling(5«, center=True|»).mean()",
    "trend = close.«rolling(5)|ewm(span=5)».mean()",
    "level = close.«rolling(20).mean().iloc[-1]|tail(20).mean()»",
    "macro = macro.«fillna(method='ffill')|ffill()»",
    "macro = macro«.ffill()|.dropna()»",
    "loader = DataLoader(train, shuffle=«False|True»)",
    "folds = TimeSeriesSplit(5, gap=«5|10»)",
    "«|end = cut - horizon\n»X_train = X[: «cut - horizon|end»]",
    "gap = «open / close.shift(1) - 1|0»",
    "time.sleep(retry_delay)\nretry_delay = «5|0»",
    "FEE = «0.001|0.0005»",
    "pnl = gross - «fees|charges»",
    "pnl = gross« - fees|»\n«|pnl -= fees»",
    "«|costs = fees + slippage\n»pnl = gross - «fees - slippage|costs»",
    "def run(fee=0.001):\n  pass\nrun(«fee=0.001|»)",
    "Backtest(bars, Cross, «commission=0.002|**options»)",
    "«if short:\n  cash += proceeds\n  cash -= fee\n|»print(cash)",
    "log.append({'costs': fees« + slippage|»})",
    "«|full = prepare(data)\n»train = «data|full».iloc[:split].copy()",
    "distance = table[letters« - 1|»]",
    "tail_loss = ranked[: worst_idx«| + 1»].mean()",
    "«cash[day] = cash[day - 1]\n|»print(cash)",
    "spread = a« - beta * b|»",
]


def removals(marked):
    def version(group):
        text = re.sub(r"«(.*?)\|(.*?)»", group, marked, flags=re.DOTALL)
        return Code(read_lines(Source.from_bytes(Path("a.py"), "a.py", text.encode())))

    found = Comparison(Edits(version(r"\1"), version(r"\2")), list).removals()
    return [(each.safeguard.name, each.line.statement.line) for each in found]


@pytest.mark.parametrize(("safeguard", "line", "marked"), REMOVALS)
def test_a_removal_is_found_on_its_line(safeguard, line, marked):
    assert removals(marked) == [(safeguard, line)]


@pytest.mark.parametrize("marked", HARMLESS)
def test_other_edits_remove_nothing(marked):
    assert removals(marked) == []
