"""Prove a leak by running the function: see `check.assert_causal`."""
