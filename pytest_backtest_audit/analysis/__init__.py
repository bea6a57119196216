"""The static analyzer: an abstract interpreter that follows when each value is known."""
