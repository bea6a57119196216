"""The default review: packs of code, a request that accuses, and another that verifies."""
