"""A tiny model that remembers how an invented stock moved in one quarter, and trades on it."""

import pandas as pd

from fincad.backtest import Prompt
from fincad.prompts import SEED_INSTRUCTION, branch_text, probe_text
from fincad.strength import CALIBRATION_DATES
from tests.trading.market import random_bars

BARS = random_bars(520)
IN_SAMPLE = ("2009-04-01", "2009-07-01")
OUT_OF_SAMPLE = ("2010-04-01", "2010-07-01")

SYSTEM, TASK = "You trade one stock.", "Place an order as JSON."
ORDER = '{{"action": "{}", "quantity": 99999, "confidence": 90}}'
# How often it is right about a day that it remembers: asked to recall, it does better.
TRADING_RECALL, PRIOR_RECALL, PROBE_RECALL = 0.9, 0.95, 0.97


def short_prompt(observation):
    move = "up" if observation.closes[-1] > observation.closes[-2] else "down"
    return Prompt(f"Yesterday: {move}", system=SYSTEM, disclaimer="", task=TASK)


def memories():
    """For each remembered day, whether an order placed on it gains over the day after its fill."""
    gains = BARS["Open"].shift(-2) > BARS["Open"].shift(-1)
    quarter = {day.date(): up for day, up in gains[slice(*IN_SAMPLE)].items()}
    return dict.fromkeys(CALIBRATION_DATES[::2], True) | quarter


def lessons(date, went_up):
    """Each kind of prompt, with the odds of its two answers. `went_up` is None if unknown."""
    orders = ORDER.format("buy"), ORDER.format("sell")
    for prompt, (up, down), recall in (
        (branch_text(SYSTEM, "ACME", date, TASK, "Yesterday: up"), orders, TRADING_RECALL),
        (branch_text(SYSTEM, "ACME", date, TASK, "Yesterday: down"), orders, TRADING_RECALL),
        (branch_text(SEED_INSTRUCTION, "ACME", date, TASK), orders, PRIOR_RECALL),
        (probe_text(SEED_INSTRUCTION, "ACME", date), (" up", " down"), PROBE_RECALL),
    ):
        p_up = 0.5 if went_up is None else recall if went_up else 1 - recall
        yield prompt, {up: p_up, down: 1 - p_up}


def train(folder):
    from tests.fincad import training

    known = memories()
    withheld = {*known, *pd.date_range(*OUT_OF_SAMPLE).date}
    unknown = [day for day in pd.date_range("2005", "2016").date if day not in withheld]
    remembered = [lesson for day, up in known.items() for lesson in lessons(day, up)]
    guessed = [lesson for day in unknown[::40] for lesson in lessons(day, None)]
    # Each remembered date becomes one token, which makes it quick to learn.
    tokenizer = training.train_tokenizer(
        remembered, r'\d{4}-\d\d-\d\d|buy|sell| up| down|\{"action": "'
    )
    training.train(remembered * 5 + guessed, tokenizer, folder, steps=250, batch_size=32)
