"""The `local` provider: a model on this machine, decoded with FinCAD."""
