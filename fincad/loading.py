"""Load a model and its tokenizer onto the best device."""

import sys
import warnings
from copy import deepcopy
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from fincad.errors import (
    FallbackWarning,
    FinCADError,
    OutOfMemoryError,
    first_line,
    is_out_of_memory,
    out_of_memory,
)

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def load(name: str, device: str | None, dtype: str | None) -> tuple[Any, Any]:
    target = _device(device)
    if dtype and dtype not in _DTYPES:
        raise FinCADError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        # Left unset, trust_remote_code would stop and ask at the terminal.
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        dtype = dtype or default_dtype(target, config.dtype)
        if target.type == "cpu":
            _check_fits(name, config, dtype)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=_DTYPES[dtype], trust_remote_code=False
        )
        return model.to(target), tokenizer
    except (FinCADError, FallbackWarning):
        raise
    except Exception as error:  # Each file format and each hub failure has a class of its own.
        if is_out_of_memory(error):
            raise out_of_memory(f"on {target} while loading {name}", dtype) from error
        reason = first_line(error)
        if not Path(name).is_dir():
            reason = f"it is not a folder, and as a Hugging Face id: {reason}"
        raise FinCADError(f"cannot load the model {name}: {reason}") from error


def default_dtype(device: torch.device, stored: torch.dtype | None) -> str:
    if device.type != "cuda":
        return "float32"
    if stored == torch.float16:  # bfloat16 would round the weights, and no probe could undo that.
        return "float16"
    if emulates_bf16(device):
        notice = "this GPU has no native bfloat16, so `dtype` is float16"
        warnings.warn(notice, FallbackWarning, stacklevel=2)
        return "float16"
    return "bfloat16"


def emulates_bf16(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):  # torch answers for the current device only.
        return not torch.cuda.is_bf16_supported(including_emulation=False)


def _check_fits(name: str, config: Any, dtype: str) -> None:
    """Refuse before the download: short of memory, the system kills a process without a word."""
    if getattr(config, "quantization_config", None):
        return
    with torch.device("meta"):
        outline = AutoModelForCausalLM.from_config(deepcopy(config), trust_remote_code=False)
    needed = outline.num_parameters() * _DTYPES[dtype].itemsize
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > free:
        halved = ", or set `dtype` to bfloat16" if dtype == "float32" else ""
        raise OutOfMemoryError(
            f"{name} needs {needed / 2**30:,.1f} GiB of memory as {dtype}, and "
            f"{free / 2**30:,.1f} GiB are free: choose a smaller `model`{halved}"
        )


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FinCADError(f"cannot use the device {name!r}: {first_line(error)}") from error
