"""`audit-backtests prove`: run a whole script on altered data, and see what its result knows.

1. `results`: run it on the real data and on noise, and find the series behind each printed figure.
2. `timing`: on noise, find which bar each element of that series earns.
3. `trials`: at each cut, move one bar up, hardly at all and down, each time with another future.
4. `readings`: earlier profits must be the same in all three runs.
5. `payoffs`, `orders`: the bar must earn in proportion to its move, or pay for a new position.
6. `tracing`: carry values from one run into another, to find the line.
7. `worth`: if the leak has a repair, run the repaired copy.
"""
