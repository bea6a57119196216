"""What FinCAD raises and warns of."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fincad.installing import how_to_add

# Only PyTorch's GPU allocator has a class for it. The CPU's, cuBLAS and mmap have their own words.
_NO_MEMORY = re.compile(
    r"out of memory|DefaultCPUAllocator|_ALLOC_FAILED|bad_alloc|cannot allocate memory", re.I
)
_SETTING = re.compile(r"`(batch_size|cuda_graphs|device|dtype|max_new_tokens|model)`")


class FinCADError(Exception):
    """A problem that the user can act on. The message names its cause."""


class PromptTooLongError(FinCADError):
    """A prompt and its reply do not fit in the model's context window."""


class OutOfMemoryError(FinCADError):
    """The model, or one row of a batch, does not fit in memory."""


class NotANumberError(FinCADError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "the model's logits are not numbers, as when float16 overflows: "
            "set `dtype` to bfloat16 or float32"
        )


class FinCADWarning(UserWarning):
    """The result is usable, but rests on a default that the user should know of."""


class FallbackWarning(FinCADWarning):
    """FinCAD could not work as it prefers on this model or machine, and says what it does."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError | OSError) and bool(_NO_MEMORY.search(str(error)))


def out_of_memory(where: str, dtype: object, *remedies: str) -> OutOfMemoryError:
    halve = ["set `dtype` to bfloat16"] if str(dtype).endswith("float32") else []
    advice = ", ".join([*remedies, *halve, "choose a smaller `model`"])
    return OutOfMemoryError(f"out of memory {where}: {advice}, or use another `device`")


@contextmanager
def naming_memory(where: str, dtype: object, *remedies: str) -> Iterator[None]:
    """Make an allocation that fails say which settings to change."""
    try:
        yield
    except (RuntimeError, OSError, MemoryError) as error:
        if is_out_of_memory(error):
            raise out_of_memory(where, dtype, *remedies) from error
        raise


def respelled(message: object, spell: Callable[[str], str]) -> str:
    """The message with each of the library's settings as a command or a file spells it."""
    return _SETTING.sub(lambda found: f"`{spell(found[1].replace('_', '-'))}`", str(message))


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def missing_extra(error: ModuleNotFoundError) -> str:
    return f"FinCAD needs {error.name}, which is not installed. {how_to_add('local')}"


@contextmanager
def needing_extra() -> Iterator[None]:
    """Make an import that fails say how to install what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_extra(error), name=error.name) from error
