"""From target weights to returns after costs."""

ONE_WAY_COST = 0.0010
ANNUAL_BORROW = 0.0075


def turnover(held):
    return held.diff().abs().sum(axis=1)


def net_returns(targets, returns):
    held = targets.shift(1).fillna(0.0)
    gross = (held * returns).sum(axis=1)
    borrow = held.clip(upper=0).abs().sum(axis=1) * ANNUAL_BORROW / 252
    return gross - ONE_WAY_COST * turnover(held) - borrow
