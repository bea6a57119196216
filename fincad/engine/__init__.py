"""The decoding machinery. Nothing here is public."""
