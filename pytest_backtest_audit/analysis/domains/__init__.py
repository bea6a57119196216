"""What a value knows: one file for each thing, with its join."""
