"""What Python's constructs mean for market data: the answers to the engine's questions."""
