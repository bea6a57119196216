"""Decoding that suppresses a language model's memory of the future."""
