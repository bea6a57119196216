"""The files that a script reads, and altered copies of them."""
