"""The three experiments of the FinCAD paper: reasoning, the honesty drop and rank alignment."""
