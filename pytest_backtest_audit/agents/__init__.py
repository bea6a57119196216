"""The after-edit hook: what a coding agent says that it did, and what it is told in return."""
