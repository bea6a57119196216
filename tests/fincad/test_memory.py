"""Running out of memory is survived where it can be, and otherwise names a setting."""

import pytest
import torch

from fincad import FinCAD
from fincad.cli import main
from fincad.engine.cache import BranchCache
from fincad.errors import FallbackWarning, OutOfMemoryError

pytestmark = pytest.mark.model

PLAIN = {"strength": 0, "max_new_tokens": 3}


def allocate(*_args, **_kwargs):
    torch.empty(1 << 60, dtype=torch.uint8)


@pytest.fixture
def room(monkeypatch):
    """Set `room["tokens"]` to limit a cache. `room["failures"]` counts the refusals."""
    state, tensors = {"tokens": 1 << 30, "failures": 0}, BranchCache.tensors

    def limited(cache, layer, *args):
        # In the second layer, so that the cache is left half written.
        if layer.number and cache.slots * cache.capacity > state["tokens"]:
            state["failures"] += 1
            allocate()
        return tensors(cache, layer, *args)

    monkeypatch.setattr(BranchCache, "tensors", limited)
    return state


def test_the_batch_size_that_survived_is_remembered(tiny, room):
    contexts = [f"row {row:02}" for row in range(32)]
    expected = FinCAD(tiny.model, tiny.tokenizer).generate(contexts, **PLAIN)
    room["tokens"] = 8 * 128
    with pytest.warns(FallbackWarning, match="8 at a time.*`batch_size`"):
        assert tiny.generate(contexts, **PLAIN) == expected
    assert tiny.generate(contexts * 2, **PLAIN) == expected * 2
    assert room["failures"] == 2  # at 32 and at 16


def test_long_prompts_do_not_slow_the_short_ones_that_follow(tiny, room):
    room["tokens"] = 1024
    with pytest.warns(FallbackWarning, match="1 at a time"):
        tiny.generate(["a" * 900, "b" * 900], **PLAIN)
    sizes = []
    tiny.model.model.norm.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[1]))
    tiny.generate(list("abcdefgh"), strength=0, max_new_tokens=1)
    assert sizes == [8]


def test_one_prompt_that_cannot_fit_names_the_settings_and_teaches_nothing(tiny, room):
    room["tokens"] = 512
    with pytest.raises(OutOfMemoryError, match=r"prompt of 603 tokens.*`max_new_tokens`.*`dtype`"):
        tiny.generate(["a" * 600, "b"], **PLAIN)
    assert len(tiny.generate(["a", "b"], **PLAIN)) == 2  # with no notice


@pytest.mark.parametrize("work", ["generate", "probe"])
def test_an_earlier_batchs_cache_is_freed_before_giving_up(tiny, work):
    tiny.generate("a", **PLAIN)
    cache = tiny._decoder._paths.stepper()._caches[0]
    old = cache._layers
    tiny.model.register_forward_pre_hook(lambda *_: allocate() if cache._layers is old else None)
    assert tiny.probe("AB", "2020-01-02") if work == "probe" else tiny.generate("b", **PLAIN)


def test_a_model_with_no_room_for_fp32_still_decodes(tiny):
    cad = FinCAD(tiny.model.bfloat16(), tiny.tokenizer)
    cad.model.model.layers[0].register_forward_pre_hook(
        lambda _, inputs: allocate() if inputs[0].dtype == torch.float32 else None
    )
    assert cad.generate("a", **PLAIN).tokens
    with pytest.raises(OutOfMemoryError, match="while probing"):
        cad.probe("AB", "2020-01-02")


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("MPS backend out of memory"),
        MemoryError(),
    ],
    ids=repr,
)
def test_every_call_into_the_model_names_a_setting(tiny, error):
    def fail(*_):
        raise error

    tiny.model.register_forward_pre_hook(fail)
    processor = tiny.logits_processor(prior="p", strength=1)
    calls = {
        "one prompt": lambda: tiny.generate("a", **PLAIN),
        "while probing": lambda: tiny.probe("AB", "2020-01-02"),
        "prior branch": lambda: processor(torch.tensor([[1]]), torch.zeros(1, 300)),
        "preparing": lambda: FinCAD(tiny.model, tiny.tokenizer),
    }
    for where, call in calls.items():
        with pytest.raises(OutOfMemoryError, match=f"{where}.*`dtype`.*`model`"):
            call()


@pytest.mark.parametrize(
    ("failing", "message"),
    [
        ("transformers.PreTrainedModel.to", "while loading"),
        ("fincad.engine.runner.Head", "while preparing"),
        ("fincad.engine.cache.BranchCache.tensors", "`--max-new-tokens`"),
        ("fincad.api.FinCAD.generate", "`--batch-size`"),
    ],
)
def test_the_command_names_a_flag(tiny_folder, failing, message, monkeypatch, capsys):
    monkeypatch.setattr(failing, allocate)
    assert main(["generate", f"--model={tiny_folder}", "--context=a", "--strength=0"]) == 2
    printed = capsys.readouterr().err
    assert "fincad: error: out of memory" in printed
    assert message in printed
    assert "`--model`" in printed
