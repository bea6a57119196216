"""Ways in which public backtests get from a feature to a result. Model-written, after real code.

Each calls `smooth`, in which a leak may be planted. `LAG` is the lag that keeps it honest.
"""

PRELUDE = """
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
panel = pd.read_csv("panel.csv", parse_dates=["date"])
close = bars["close"]
def smooth(x, n=20): return SMOOTH
"""

IDIOMS = {
    "a state machine over a zip": """
        z = close - smooth(close)
        allowed = pd.Series(True, index=z.index)
        held, state = [], 0
        for value, may in zip(z, allowed):
            if pd.isna(value):
                held.append(state)
                continue
            if state == 0:
                if may and value > 2: state = -1
                elif may and value < -2: state = 1
            elif abs(value) < 0.5: state = 0
            held.append(state)
        table = pd.DataFrame({"z": z, "position": held}, index=z.index)
        print((table["position"]LAG * close.diff()).sum())""",
    "a state machine on a spread": """
        spread = np.log(prices["A"]) - 0.8 * np.log(prices["B"])
        z = ((spread - smooth(spread)) / spread.rolling(20).std()).dropna()
        position, state = pd.Series(index=z.index, data=0.0), 0.0
        for t in range(len(z)):
            if state == 0.0 and z.iloc[t] <= -2: state = 1.0
            elif abs(z.iloc[t]) <= 0.5: state = 0.0
            position.iloc[t] = state
        print((positionLAG * spread.diff()).cumsum().iloc[-1])""",
    "two legs that a caller names": """
        import sys
        y, x = sys.argv[1:]
        px = prices[[y, x]].copy()
        ret = px.pct_change().fillna(0.0)
        spread = px[y] - px[x]
        side = np.sign(smooth(spread) - spread)LAG
        wy, wx = side * 1.0, side * -0.8
        scale = (1 / (wy.abs() + wx.abs()).replace(0.0, np.nan)).fillna(0.0)
        print((1 + wy * scale * ret[y] + wx * scale * ret[x]).cumprod())""",
    "an array that a loop fills": """
        trend, px = smooth(close).values, close.values
        held = np.zeros(len(px))
        for i in range(1, len(px)):
            held[i] = 1 if px[i] > trend[i] else held[i - 1] * 0.5
        position = pd.Series(held, index=close.index)
        print((positionLAG * close.pct_change()).sum())""",
    "values with the index of a shorter table": """
        bars["trend"] = smooth(close)
        table = bars.dropna()
        side = pd.Series(np.where(close > bars["trend"], 1, -1), index=bars.index).loc[table.index]
        print((sideLAG * table["close"].pct_change()).sum())""",
    "weights for each row": """
        score = prices / smooth(prices)
        weights = pd.DataFrame(0.0, index=score.index, columns=score.columns)
        for day, row in score.iterrows():
            best = row.dropna().nlargest(5).index
            weights.loc[day, best] = 1 / len(best)
        print((1 + (weightsLAG * prices.pct_change()).sum(axis=1)).cumprod())""",
    "weights on each rebalance date": """
        score = prices / smooth(prices)
        weights = pd.DataFrame(np.nan, index=prices.index, columns=prices.columns)
        for day in prices.resample("ME").last().index:
            best = score.loc[day].dropna().sort_values(ascending=False).head(3).index
            weights.loc[day] = 0.0
            weights.loc[day, best] = 1 / 3
        print((1 + (weights.ffill()LAG * prices.pct_change()).sum(axis=1)).prod())""",
    "weights that are carried to the next bar": """
        score, returns = prices / smooth(prices), prices.pct_change()
        held, wanted, equity = pd.Series(0.0, index=prices.columns), None, 1.0
        for i in range(len(prices) - 1):
            if wanted is not None: held, wanted = wanted, None
            equity *= 1 + float((held * returns.iloc[i + 1]).sum())
            wanted = (score.iloc[i] > 1) / 10
        print(equity)""",
    "an allocation for each date": """
        returns = prices.pct_change()
        signal = (smooth(returns) / returns.rolling(12).std())LAG.clip(lower=0).dropna()
        weights = signal.div(signal.sum(axis=1), axis=0)
        value, records = 1e6, []
        for day in returns.index:
            money = (weights.loc[day] * value).clip(upper=value * 0.2)
            value *= 1 + (money / value * returns.loc[day]).sum()
            records.append({"date": day, "value": value})
        print(pd.DataFrame(records)["value"].iloc[-1])""",
    "ranks across instruments": """
        ranks = (prices / smooth(prices)).rank(axis=1, pct=True)
        weights = (ranks > 0.8).astype(float) - (ranks < 0.2).astype(float)
        weights = weights.div(weights.abs().sum(axis=1), axis=0).fillna(0)
        print(weightsLAG.mul(prices.pct_change()).sum(axis=1).add(1).cumprod())""",
    "weights by a function of each row": """
        def top(row):
            weights = pd.Series(0.0, index=row.index)
            weights[row.nlargest(3).index] = 1 / 3
            return weights
        weights = (prices / smooth(prices)).apply(top, axis=1)
        print((weightsLAG * prices.pct_change()).sum(axis=1).mean())""",
    "a volatility target": """
        ret = close.pct_change()
        leverage = (0.1 / np.sqrt(smooth(ret**2) * 252)).clip(upper=2)
        pnl = leverageLAG * ret
        print(pnl.mean() / pnl.std())""",
    "a stacked panel": """
        panel["trend"] = panel.groupby("ticker")["close"].transform(smooth)
        panel["side"] = np.where(panel["close"] > panel["trend"], 1, 0)
        panel["held"] = panel.groupby("ticker")["side"]LAG
        panel["pnl"] = panel["held"] * panel.groupby("ticker")["close"].pct_change()
        print((1 + panel.groupby("date")["pnl"].mean()).cumprod())""",
    "a panel's rolling groups": """
        panel = panel.set_index(["date", "symbol"])
        trend = smooth(panel.groupby(level="symbol")["close"]).reset_index(level=0, drop=True)
        held = (panel["close"] > trend).groupby(level="symbol")LAG
        print((held * panel.groupby(level="symbol")["close"].pct_change()).sum())""",
    "a panel's weights, date by date": """
        panel["score"] = panel.groupby("ticker")["close"].transform(smooth) / panel["close"]
        panel["forward_ret"] = panel.groupby("ticker")["close"].shift(-1) / panel["close"] - 1
        panel["weight"] = 0.0
        for _, day in panel.groupby("date"):
            panel.loc[day.sort_values("score").head(5).index, "weight"] = 0.2
        panel["gain"] = np.where(panel["weight"] != 0, panel["weight"] * panel["forward_ret"], 0)
        print((1 + panel.groupby("date")["gain"].sum()).cumprod())""",
    "quantile portfolios": """
        panel["score"] = panel.groupby("ticker")["close"].transform(smooth) / panel["close"]
        panel["next_ret"] = panel.groupby("ticker")["close"].shift(-1) / panel["close"] - 1
        panel["q"] = panel.groupby("date")["score"].transform(lambda s: pd.qcut(s, 5, labels=False))
        buckets = panel.groupby(["date", "q"])["next_ret"].mean().unstack()
        print((1 + buckets[4] - buckets[0]).cumprod())""",
    "a basket for each month": """
        monthly = prices.resample("ME").last()
        score, returns, results = monthly / smooth(monthly), monthly.pct_change(), []
        for i in range(12, len(monthly) - 1):
            winners = score.iloc[i].nlargest(10).index
            results.append(returns.iloc[i + 1][winners].mean())
        print((1 + pd.Series(results)).cumprod())""",
    "a table of holdings and cash": """
        signals = pd.DataFrame(index=bars.index)
        signals["signal"] = np.where(close > smooth(close), 1.0, 0.0)
        positions = pd.DataFrame(index=signals.index).fillna(0.0)
        positions["X"] = 100 * signals["signal"]
        book = positions.multiply(close, axis=0)
        book["holdings"] = positions.multiply(close, axis=0).sum(axis=1)
        book["cash"] = 1e4 - positions.diff().multiply(close, axis=0).sum(axis=1).cumsum()
        book["total"] = book["cash"] + book["holdings"]
        print(book["total"].pct_change().mean())""",
    "a table of orders": """
        trend = smooth(close)
        orders, held = pd.DataFrame(0.0, index=bars.index, columns=["X"]), 0
        for day in bars.index:
            wanted = 1000 if close.loc[day] > trend.loc[day] else 0
            orders.at[day, "X"] = wanted - held
            held = wanted
        cash = 1e5 - (orders["X"] * close).cumsum()
        print((cash + orders["X"].cumsum() * close).iloc[-1])""",
    "rows and a position that is a word": """
        bars["signal"] = np.where(close > smooth(close), "BUY", "SELL")
        side, entry, results = None, 0.0, []
        for _, row in bars.iterrows():
            if side is None and row["signal"] == "BUY":
                side, entry = "long", row["close"]
            elif side == "long" and row["signal"] == "SELL":
                results.append(row["close"] / entry - 1)
                side = None
        print(np.mean(results))""",
    "a target position and its entry price": """
        bars["upper"] = smooth(close)
        pos, entry, equity = 0, 0.0, 1e5
        for row in bars.itertuples():
            wanted = 1 if row.close > row.upper else -1 if row.close < row.upper else pos
            if wanted != pos:
                if pos != 0:
                    equity += 100 * pos * (row.close - entry)
                pos, entry = wanted, row.close
        print(equity)""",
    "a portfolio object": """
        class Portfolio:
            def __init__(self): self.cash, self.held = 1e5, {}
            def trade(self, symbol, quantity, price):
                self.cash -= quantity * price
                self.held[symbol] = self.held.get(symbol, 0) + quantity
        book, trend = Portfolio(), smooth(prices)
        for day in prices.index:
            for symbol in prices.columns:
                wanted = 10 if prices.at[day, symbol] > trend.at[day, symbol] else 0
                change = wanted - book.held.get(symbol, 0)
                if abs(change) > 0:
                    book.trade(symbol, change, float(prices.loc[day, symbol]))
        print(book.cash)""",
    "target shares, traded each day": """
        targets = np.sign(prices - smooth(prices)).shift(1) * 100
        held, cash = pd.Series(0.0, index=prices.columns), 1e6
        for i in range(1, len(prices)):
            change = targets.iloc[i] - held
            cash -= (change * prices.iloc[i - 1]).sum()
            held = targets.iloc[i]
        print(cash + (held * prices.iloc[-1]).sum())""",
    "a queue of orders for each symbol": """
        from collections import defaultdict
        from dataclasses import dataclass
        @dataclass
        class Order:
            symbol: str
            qty: float
        targets = np.sign(prices - smooth(prices)) * 100
        pending, cash = defaultdict(list), 1e6
        for day in prices.index:
            for symbol in prices.columns:
                for order in pending[symbol]:
                    cash -= order.qty * float(prices.loc[day][symbol])
                pending[symbol] = []
            for symbol in prices.columns:
                pending[symbol].append(Order(symbol, float(targets.loc[day].get(symbol, 0.0))))
        print(cash)""",
    "events, each held for some days": """
        bars["entry"] = close > smooth(close) * 1.05
        results = []
        for i in np.flatnonzero(bars["entry"].values):
            bought, sold = bars["open"].iloc[i + 1], close.iloc[i + 6]
            results.append({"return": sold / bought - 1})
        print(pd.DataFrame(results)["return"].mean())""",
    "the forward returns of chosen rows": """
        bars["fwd"] = close.shift(-5) / close - 1
        picked = bars[close > smooth(close) * 1.05]
        print((1 + picked["fwd"]).prod())""",
    "signals that loc sets": """
        bars["trend"], bars["signal"] = smooth(close), 0
        bars.loc[bars["close"] > bars["trend"], "signal"] = 1
        bars.loc[bars["close"] < bars["trend"], "signal"] = -1
        bars["position"] = bars["signal"].replace(0, np.nan).ffill()LAG
        bars["strategy"] = bars["position"] * np.log(bars["close"] / bars["close"].shift(1))
        print(bars[["strategy"]].dropna().sum().apply(np.exp))""",
    "a window that a sweep sets": """
        for n in range(12, 169):
            upper = smooth(close, n - 1).shift(1)
            pnl = (close > upper) * np.log(close).diff().shift(-1)
            print(pnl.sum())""",
    "lookbacks from a list that is not known": """
        import json
        score = 0
        for n in json.load(open("lookbacks")):
            score = score + np.sign(close - smooth(close, n))
        print((scoreLAG * close.pct_change()).sum())""",
    "a true range": """
        high = bars["high"]
        ranges = pd.concat([high - bars["low"], (high - smooth(close)).abs()], axis=1)
        held = (close.diff() > ranges.max(axis=1).rolling(14).mean())LAG
        print((held * close.pct_change()).sum())""",
    "a dict of tables that is joined": """
        tables = {t: yf.download(t) for t in open("members").read().split()}
        results = {}
        for ticker, table in tables.items():
            held = (table["Close"] > smooth(table["Close"])).astype(int)LAG
            results[ticker] = held * table["Close"].pct_change()
        print((1 + pd.concat(results, axis=1).mean(axis=1)).cumprod())""",
    "a blend of signals": """
        parts = {"trend": np.sign(prices - smooth(prices)), "carry": np.sign(prices.diff(60))}
        blend = pd.DataFrame(0.0, index=prices.index, columns=prices.columns)
        for name, weight in {"trend": 0.6, "carry": 0.4}.items():
            blend = blend.add(parts[name] * weight, fill_value=0.0)
        print((blendLAG * prices.pct_change()).sum(axis=1).cumsum())""",
    "features by a list that the caller gives": """
        import sys
        for n in (5, 10, 20):
            bars[f"gap_{n}"] = close / smooth(close, n)
        bars["target"] = (close.shift(-1) > close).astype(int)
        names = [c for c in bars.columns if c not in sys.argv]
        cut = int(len(bars) * 0.8)
        model = Ridge().fit(bars[names].iloc[:cut], bars["target"].iloc[:cut])
        print(model.score(bars[names].iloc[cut:], bars["target"].iloc[cut:]))""",
    "features that are joined and stacked": """
        parts = {"gap": prices / smooth(prices), "move": prices.pct_change(5)}
        X = pd.concat({name: part.stack() for name, part in parts.items()}, axis=1).dropna()
        y = prices.pct_change().shift(-1).stack().reindex(X.index)
        for train, test in TimeSeriesSplit(5).split(X):
            model = Ridge().fit(X.iloc[train].values, y.iloc[train].values)
            print(model.score(X.iloc[test].values, y.iloc[test].values))""",
    "features that two tables hold": """
        extra = pd.DataFrame(index=bars.index)
        extra["gap"] = close / smooth(close)
        table = bars.reset_index().merge(extra.reset_index(), on="date")
        table["target"] = table["close"].shift(-1) > table["close"]
        X = table.drop(columns=["target", "date"]).select_dtypes("number").to_numpy()
        model = LogisticRegression().fit(X[:500], table["target"][:500])
        print(model.score(X[500:], table["target"][500:]))""",
    "features that a class keeps": """
        class Features:
            def __init__(self, table): self.table, self.names = table.copy(), []
            def add(self, name, values):
                self.table[name] = values
                self.names.append(name)
                return self
        made = Features(bars).add("move", close.pct_change()).add("gap", close / smooth(close))
        X, y = made.table[made.names], close.pct_change().shift(-1)
        model = Ridge().fit(X[:500], y[:500])
        print((np.sign(model.predict(X[500:])) * y[500:]).sum())""",
    "windows for a network": """
        table = np.column_stack([close.pct_change().values, (close / smooth(close)).values])
        X = np.array([table[i - 30 : i] for i in range(30, len(table))])
        y = close.pct_change().values[30:]
        model = MLPRegressor().fit(X[:500].reshape(500, -1), y[:500])
        print(model.score(X[500:].reshape(-1, 60), y[500:]))""",
    "a forecast by walking forward": """
        X = pd.DataFrame({"gap": close / smooth(close)})
        y, parts = close.pct_change().shift(-1), []
        for start in range(500, len(X), 20):
            model = Ridge().fit(X.iloc[: start - 1], y.iloc[: start - 1])
            part = X.iloc[start : start + 20]
            parts.append(pd.Series(model.predict(part), index=part.index))
        print((np.sign(pd.concat(parts))LAG * close.pct_change()).sum())""",
    "a regime that scales a signal": """
        regime = pd.Series("calm", index=close.index)
        regime[smooth(close.pct_change().abs()) > 0.02] = "wild"
        size = regime.map({"calm": 1.0, "wild": 0.25})
        print((sizeLAG * close.pct_change()).sum())""",
    "operators by name": """
        import operator
        TESTS = {">": operator.gt, "<": operator.lt}
        held = TESTS[input()](close, smooth(close))LAG
        print((held * close.pct_change()).sum())""",
    "a query": """
        bars["trend"] = smooth(close)
        bars["held"] = bars.eval("close > trend").astype(int)LAG
        print((bars["held"] * close.pct_change()).sum())""",
    "a product by dot": """
        weights = (prices > smooth(prices))LAG / 10
        print(np.einsum("ij,ij->i", weights.values, prices.pct_change().values).cumsum())""",
    "an equity list": """
        signal, equity = (close > smooth(close)).astype(int)LAG.tolist(), [1.0]
        for side, gain in zip(signal, close.pct_change().tolist()):
            equity.append(equity[-1] * (1 + side * gain))
        print(equity[-1])""",
    "a strategy that is asked on each bar": """
        class Trend:
            def prepare(self, table):
                table["trend"] = smooth(table["close"])
                return table
            def decide(self, row): return "buy" if row["close"] > row["trend"] else "hold"
        strategy, cash, shares = Trend(), 1e4, 0
        table = strategy.prepare(bars.copy())
        for i in range(len(table) - 1):
            if strategy.decide(table.iloc[i]) == "buy" and not shares:
                shares = cash // table["open"].iloc[i + 1]
                cash -= shares * table["open"].iloc[i + 1]
        print(cash)""",
    "a result object": """
        from dataclasses import dataclass
        @dataclass
        class Signals:
            weights: pd.DataFrame
        def make(table): return Signals(weights=np.tanh(table / smooth(table) - 1))
        weights, returns = make(prices).weights.align(prices.pct_change(), join="inner")
        print((weightsLAG.fillna(0) * returns).sum(axis=1).std())""",
}
