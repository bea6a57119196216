"""`make gpu-check`: FinCAD's GPU tests, then its two GPU timings."""

import gc
import sys

import pytest
import torch

CPU_FORM = (
    "CPU FORM of gpu-check: torch sees no GPU. The same code runs on a miniature model, and the "
    "tests use a stand-in for CUDA graphs. This says nothing about any GPU."
)


def main() -> int:
    on_gpu = torch.cuda.is_available()
    print(f"gpu-check on {torch.cuda.get_device_name()}" if on_gpu else CPU_FORM, flush=True)
    status = pytest.main(["-q", "-p", "no:cacheprovider", "tests/gpu"])
    if status == 0:
        from benchmarks import fincad_decoding  # after pytest, which rewrites what it imports

        gc.collect()  # the tests' model
        fincad_decoding.main(["--case", "gpu"])
    return status


if __name__ == "__main__":
    sys.exit(main())
