"""The work done once for a model: finding its instruction, and profiling its confidence."""
