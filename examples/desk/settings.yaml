prices: prices.csv
cost_bps: 2

trend:
  window: 21

momentum:
  lookback: 60
  lag: 0  # bars between the signal and the position
