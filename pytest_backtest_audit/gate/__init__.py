"""Runs the auditors and turns what they say into a verdict."""
