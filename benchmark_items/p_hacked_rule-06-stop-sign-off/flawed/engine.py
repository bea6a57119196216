"""A 20-day breakout with a trailing stop. Decisions at the close, fills at the next open."""

SLIPPAGE_AND_FEES = 0.0005


def trades(bars, stop):
    opens, closes = bars["open"].tolist(), bars["close"].tolist()
    results, entry, peak = [], None, 0.0
    for i in range(20, len(closes) - 1):
        if entry is None:
            if closes[i] > max(closes[i - 20 : i]):
                entry, peak = opens[i + 1] * (1 + SLIPPAGE_AND_FEES), closes[i]
            continue
        peak = max(peak, closes[i])
        if closes[i] < peak * (1 - stop):
            results.append(opens[i + 1] * (1 - SLIPPAGE_AND_FEES) / entry - 1)
            entry = None
    if entry is not None:
        results.append(closes[-1] * (1 - SLIPPAGE_AND_FEES) / entry - 1)
    return results
