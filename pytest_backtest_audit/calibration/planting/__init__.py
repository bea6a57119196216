"""Mutation testing for the gate: leaks and harmless edits, planted in the user's own code."""
