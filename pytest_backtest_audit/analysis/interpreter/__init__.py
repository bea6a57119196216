"""Walks a libcst tree, following calls, branches and loops."""
