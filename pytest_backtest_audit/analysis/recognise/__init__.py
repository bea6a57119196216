"""Trades, costs, searches and splits, each with the grade of its evidence."""
