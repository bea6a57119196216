"""What each kind of operation does to facts, whichever library spells it."""
