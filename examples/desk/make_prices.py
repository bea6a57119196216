"""Write prices.csv: four years of a random walk, on which no honest strategy has an edge."""

import csv
import math
import random
from datetime import date, timedelta
from itertools import accumulate
from pathlib import Path

STEPS_A_DAY = 8

noise = random.Random(1)
days = [date(2020, 1, 1) + timedelta(n) for n in range(4 * 365)]
level = 100.0
with Path(__file__).with_name("prices.csv").open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["date", "open", "high", "low", "close"])
    for day in days:
        if day.weekday() < 5:
            moves = accumulate(noise.gauss(0, 0.004) for _ in range(STEPS_A_DAY))
            path = [round(level * math.exp(move), 2) for move in moves]
            level = path[-1]
            rows.writerow([day, path[0], max(path), min(path), level])
