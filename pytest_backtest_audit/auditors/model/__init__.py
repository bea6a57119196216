"""Auditors that ask a language model, and check its evidence before they believe it."""
