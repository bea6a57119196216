"""The outcome that is neither a pass nor a leak."""


class InconclusiveError(AssertionError):
    """`assert_causal` could prove nothing either way. The message gives the cause."""
