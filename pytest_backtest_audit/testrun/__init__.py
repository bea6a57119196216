"""The pytest plugin's working parts: collecting audits, running them, and summing up."""
