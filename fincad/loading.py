"""Load a model and its tokenizer onto the best device."""

import sys
from copy import deepcopy
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from fincad.engine.runner import is_out_of_memory
from fincad.errors import FinCADError, OutOfMemoryError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def load(name: str, device: str | None, dtype: str | None) -> tuple[Any, Any]:
    target = _device(device)
    dtype = dtype or ("bfloat16" if target.type == "cuda" else "float32")
    if dtype not in _DTYPES:
        raise FinCADError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        # Left unset, trust_remote_code would stop and ask at the terminal.
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if target.type == "cpu":
            _check_fits(name, config, dtype)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=_DTYPES[dtype], trust_remote_code=False
        )
        return model.to(target), tokenizer
    except FinCADError:
        raise
    except Exception as error:  # Each file format and each hub failure has a class of its own.
        if is_out_of_memory(error):
            raise OutOfMemoryError(
                f"{name} does not fit in memory on {target} as {dtype}: use a smaller model"
            ) from error
        reason = str(error).strip().partition("\n")[0]
        if not Path(name).is_dir():
            reason = f"it is not a folder, and as a Hugging Face id: {reason}"
        raise FinCADError(f"cannot load the model {name}: {reason}") from error


def _check_fits(name: str, config: Any, dtype: str) -> None:
    """Refuse before the download: short of memory, the system kills a process without a word."""
    if getattr(config, "quantization_config", None):
        return
    with torch.device("meta"):
        outline = AutoModelForCausalLM.from_config(deepcopy(config), trust_remote_code=False)
    needed = outline.num_parameters() * _DTYPES[dtype].itemsize
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > free:
        halved = ", or the dtype bfloat16" if dtype == "float32" else ""
        raise OutOfMemoryError(
            f"{name} needs {needed / 2**30:,.1f} GiB of memory as {dtype}, and "
            f"{free / 2**30:,.1f} GiB are free: use a smaller model{halved}"
        )


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise FinCADError(f"cannot use the device {name!r}: {reason}") from error
