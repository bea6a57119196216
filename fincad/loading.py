"""Load a model and its tokenizer onto the best device."""

import sys
from pathlib import Path
from typing import Any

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
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=_DTYPES[dtype], trust_remote_code=False
        )
        return model.to(target), tokenizer
    except Exception as error:  # Each file format and each hub failure has a class of its own.
        if is_out_of_memory(error):
            raise OutOfMemoryError(
                f"{name} does not fit in memory on {target} as {dtype}: use a smaller model"
            ) from error
        reason = str(error).strip().partition("\n")[0]
        if not Path(name).is_dir():
            reason = f"it is not a folder, and as a Hugging Face id: {reason}"
        raise FinCADError(f"cannot load the model {name}: {reason}") from error


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise FinCADError(f"cannot use the device {name!r}: {reason}") from error
