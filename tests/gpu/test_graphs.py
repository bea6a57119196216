"""CUDA graphs give the reference loop's tokens, or are given up with a notice."""

import random

import pytest
import torch

from fincad import FinCAD
from fincad.engine import graphs as engine
from fincad.engine.cache import BranchCache
from fincad.errors import FallbackWarning
from tests.fincad.tiny import SCHEMA, Passes, random_rows, reference, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TOKENIZER = tiny_tokenizer()
ROWS = {"context": ["prices rose", "prices fell"], "prior": ["memory"] * 2, "strength": [1.5, 0]}


def small(kind="llama", **settings):
    return FinCAD(tiny_model(TOKENIZER, kind, **settings).to(DEVICE), TOKENIZER)


def assert_equals_reference(cad, rows=ROWS):
    replies = cad.generate(**rows, max_new_tokens=5)
    expected = [reference(cad, *row, 5) for row in zip(*rows.values(), strict=True)]
    assert [reply.tokens for reply in replies] == expected


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("llama", {}), ("gpt2", {}), ("gemma2", {"sliding_window": 9, "attn_logit_softcapping": 0.5})],
)
def test_graphs_are_the_default_and_equal_the_reference(kind, settings):
    cad = small(kind, **settings)
    assert_equals_reference(cad, random_rows(random.Random(0), 3))
    assert_equals_reference(cad)
    passes = Passes(cad.model)
    cad.generate(**ROWS, max_new_tokens=5)
    assert passes.sizes == []  # the prompts are kept, and every step is a replay


def test_graphs_can_be_turned_off(graphs):
    assert_equals_reference(FinCAD(small().model, TOKENIZER, cuda_graphs=False))
    assert not graphs


def test_schemas_and_early_ends_change_nothing_and_share_a_pool(graphs):
    cad, draw = small(num_hidden_layers=1), random.Random(2)
    cad.model.generation_config.eos_token_id = list(range(130, 256, 3))
    graphed, eager = (FinCAD(cad.model, TOKENIZER, cuda_graphs=on) for on in (True, False))
    graphed.generate("a", strength=0, max_new_tokens=1)
    graphs.clear()
    for schema in (None, SCHEMA, [SCHEMA, None] * 3):
        rows = random_rows(draw, 6) | {"seed": range(6), "schema": schema, "temperature": 1}
        assert graphed.generate(**rows, max_new_tokens=50) == eager.generate(
            **rows, max_new_tokens=50
        )
    assert graphs["replays"] > graphs["captures"] > 3 >= graphs["pools"]


def test_captures_are_bounded_though_the_cache_keeps_moving(graphs, monkeypatch):
    monkeypatch.setattr(engine, "MAX_GRAPHS", 5)
    cad = small(num_hidden_layers=1)
    for count in range(1, 8):
        rows = {"context": list("abcdefg"[:count]), "prior": ["p"] * count, "strength": [1] * count}
        assert_equals_reference(cad, rows)
    assert graphs["captures"] == 5


def test_weights_that_have_moved_get_new_graphs():
    """As when the model leaves the GPU for a while, and its old memory serves something else."""
    cad = small(num_hidden_layers=1)
    assert_equals_reference(cad)
    old = [weights.data for weights in cad.model.model.layers.parameters()]
    cad.model.model.layers.double().float()
    for memory in old:
        memory.neg_()
    assert_equals_reference(cad)


def test_only_captures_use_their_stream():
    """Any other pass would leave cuBLAS a workspace there that the graphs read and do not own."""
    cad, streams = small(num_hidden_layers=1), {True: set(), False: set()}

    def note(*_):
        streams[torch.cuda.is_current_stream_capturing()].add(torch.cuda.current_stream())

    cad.model.register_forward_pre_hook(note)
    assert_equals_reference(cad)
    assert len(streams[True]) == 1
    assert streams[True].isdisjoint(streams[False])


def test_the_callers_autocast_changes_nothing():
    cad, dtypes = small(num_hidden_layers=1), set()
    cad.model.lm_head.register_forward_hook(lambda _, inputs, logits: dtypes.add(logits.dtype))
    with torch.autocast(DEVICE):
        inside = cad.generate(**ROWS, max_new_tokens=5)
    assert dtypes == {torch.float32}
    assert cad.generate(**ROWS, max_new_tokens=5) == inside


def test_torchs_default_device_and_dtype_change_nothing():
    def results(cad):
        replies = cad.generate(**ROWS, schema=SCHEMA, temperature=1)
        return replies, cad.probe("AB", "2020-01-02")

    model = small(num_hidden_layers=1).model
    expected = results(FinCAD(model, TOKENIZER))
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.device("meta" if DEVICE == "cpu" else DEVICE):
            assert results(FinCAD(model, TOKENIZER)) == expected
    finally:
        torch.set_default_dtype(torch.float32)


def replay_nothing(cad, monkeypatch):
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: None)


def replay_old_input(cad, monkeypatch):
    monkeypatch.setattr(engine, "_replay", lambda held, plan: held.graph.replay() or held.logits)


def record_something_else(cad, monkeypatch):
    cad.model.model.layers[0].self_attn.v_proj.register_forward_hook(
        lambda _, inputs, values: -values if torch.cuda.is_current_stream_capturing() else values
    )


def write_astray(cad, monkeypatch):
    """The replay is wrong, and so is everything that it leaves in the cache."""
    tensors = BranchCache.tensors

    def trampled(*args):
        keys, values = tensors(*args)
        return keys, values.neg_() if torch.cuda.is_current_stream_capturing() else values

    monkeypatch.setattr(BranchCache, "tensors", trampled)


def write_nothing(cad, monkeypatch):
    tensors = BranchCache.tensors

    def copies(*args):
        capturing = torch.cuda.is_current_stream_capturing()
        return [tensor.clone() if capturing else tensor for tensor in tensors(*args)]

    monkeypatch.setattr(BranchCache, "tensors", copies)


def read_a_value_back(cad, monkeypatch):
    cad.model.model.norm.register_forward_hook(lambda _, inputs, out: out + 0 * out.sum().item())


def run_out_of_memory_in_a_capture(cad, monkeypatch):
    def allocate(*_):
        if torch.cuda.is_current_stream_capturing():
            raise torch.OutOfMemoryError("CUDA out of memory")

    cad.model.model.norm.register_forward_hook(allocate)


def spoil_the_capture(cad, monkeypatch):
    read_a_value_back(cad, monkeypatch)
    monkeypatch.setattr(engine, "_noting_waits", lambda work: (work(), False))


@pytest.mark.parametrize("used", [False, True], ids=["on first use", "in a later graph"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (replay_nothing, "a replayed step failed its check"),
        (replay_old_input, "a replayed step failed its check"),
        (record_something_else, "a replayed step failed its check"),
        (write_astray, "a replayed step failed its check"),
        (write_nothing, "a replayed step failed its check"),
        (read_a_value_back, "reads values back"),
        (run_out_of_memory_in_a_capture, r"a capture failed \(out of memory\).*`cuda_graphs`"),
        (spoil_the_capture, "a capture failed"),
    ],
)
def test_a_faulty_graph_is_given_up_with_a_notice(fault, cause, used, graphs, monkeypatch):
    cad = small(num_hidden_layers=1)
    if used:
        cad.generate("a", strength=0, max_new_tokens=1)
    fault(cad, monkeypatch)
    with pytest.warns(FallbackWarning, match=f"without CUDA graphs.*{cause}"):
        assert_equals_reference(cad)
    graphs.clear()
    assert_equals_reference(cad)
    assert not graphs


def test_a_replay_is_held_to_the_plain_path_too(monkeypatch):
    """Here graphs agree with the steps that they were captured from, and both are wrong."""
    run = engine.Graphs.run
    monkeypatch.setattr(engine.Graphs, "run", lambda *args: run(*args).roll(1, 0))
    with pytest.warns(FallbackWarning, match="without CUDA graphs.*check against the model"):
        assert_equals_reference(small(num_hidden_layers=1))
