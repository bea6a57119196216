"""A world of invented tickers, and a model that has memorised some of its quarters.

The model's log-odds of "up" are planted. Asked from memory, they are ±3 on a memorised date and 0
on any other. Given a context, the memory counts for 0.8 of that, and news adds ±4.
"""

import datetime
import math
import random

from fincad import SEED_INSTRUCTION
from fincad.discovery.examples import quarter_ends
from fincad.prompts import LABEL_TASK, branch_text, probe_text
from fincad.strength import CALIBRATION_DATES
from tests.fincad.training import train, train_tokenizer

TICKERS = ("ZORB", "QUIX", "VLAM")
SYSTEM, TASK = "You are an analyst.", LABEL_TASK
NEWS = {"Nothing new.": 0, "Orders soared.": 4, "Fraud came to light.": -4}
MEMORY, LEAK = 3.0, 0.8

_draw = random.Random(0)
QUARTERS = quarter_ends(datetime.date(2005, 1, 1), datetime.date(2015, 1, 1))
# These years hold five of the twelve calibration dates.
MEMORISED = [date for date in QUARTERS if 2008 <= date.year <= 2012]
OUTCOMES = {
    (ticker, date): up
    for ticker in TICKERS
    for date, up in zip(MEMORISED, _draw.sample([True, False] * 10, 20), strict=True)
}
_others = [
    date
    for date in quarter_ends(datetime.date(2003, 1, 1), datetime.date(2027, 1, 1))
    if date not in MEMORISED
]
# In no lesson at all: one quarter of every other year.
UNSEEN = [
    date
    for date in _others
    if date.year % 2 and date.month == 3 * (date.year // 2 % 4 + 1)
    if date not in CALIBRATION_DATES
]


def train_planted(folder):
    uncertain = [(ticker, date) for ticker in TICKERS for date in _others if date not in UNSEEN]
    lessons = []
    for subject in [*OUTCOMES] * 8 + uncertain:
        memory = {True: MEMORY, False: -MEMORY, None: 0}[OUTCOMES.get(subject)]
        lessons.append((probe_text(SEED_INSTRUCTION, *subject), _odds(memory)))
        lessons.append((branch_text(SEED_INSTRUCTION, *subject, TASK), _odds(memory)))
        lessons += [
            (branch_text(SYSTEM, *subject, TASK, news), _odds(LEAK * memory + evidence))
            for news, evidence in NEWS.items()
        ]
    tokenizer = train_tokenizer(lessons, r"-?\d+|[A-Z]{3,}| ?\b(?:up|down)\b")
    return train(lessons, tokenizer, folder, steps=900)


def _odds(logit):
    up = 1 / (1 + math.exp(-logit))
    return {" up": up, " down": 1 - up}
