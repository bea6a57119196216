"""What FinCAD raises and warns of."""

from collections.abc import Iterator
from contextlib import contextmanager

from fincad.installing import how_to_add


class FinCADError(Exception):
    """A problem that the user can act on. The message names its cause."""


class PromptTooLongError(FinCADError):
    """A prompt and its reply do not fit in the model's context window."""


class OutOfMemoryError(FinCADError):
    """The model, or one row of a batch, does not fit in memory."""


class FinCADWarning(UserWarning):
    """The result is usable, but rests on a default that the user should know of."""


def missing_extra(error: ModuleNotFoundError) -> str:
    return f"FinCAD needs {error.name}, which is not installed. {how_to_add('local')}"


@contextmanager
def needing_extra() -> Iterator[None]:
    """Make an import that fails say how to install what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_extra(error), name=error.name) from error
