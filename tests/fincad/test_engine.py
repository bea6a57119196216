"""The speed-ups: each saves the work that it claims to, and none changes a token."""

import random

import pytest
import torch

from fincad import FinCAD, FinCADError
from tests.fincad.tiny import (
    SCHEMA,
    Passes,
    checked,
    prompt_tokens,
    random_rows,
    reference,
)

pytestmark = pytest.mark.model


@pytest.fixture
def tiny(tiny):
    return checked(tiny)


@pytest.fixture
def restless(tiny):
    """A model whose rows end at different steps."""
    tiny.model.generation_config.eos_token_id = list(range(0, 256, 6))
    return tiny


def test_batches_in_a_row_equal_the_reference(tiny):
    cad, draw = FinCAD(tiny.model, tiny.tokenizer, batch_size=4), random.Random(0)
    for _ in range(8):
        rows = random_rows(draw, draw.randint(1, 7))
        replies = cad.generate(**rows, max_new_tokens=4)
        assert [r.tokens for r in replies] == [
            reference(cad, *row, 4) for row in zip(*rows.values(), strict=True)
        ]


def test_dropping_rows_leaves_the_others_alone(restless):
    together, draw = FinCAD(restless.model, restless.tokenizer), random.Random(1)
    common = {"max_new_tokens": 12, "temperature": 1.0}
    for _ in range(4):
        rows = random_rows(draw, 9) | {"seed": range(9)}
        replies = together.generate(**rows, **common)
        assert len({len(reply.tokens) for reply in replies}) > 2
        for row, reply in enumerate(replies):
            alone = FinCAD(restless.model, restless.tokenizer)
            assert reply == alone.generate(**{k: v[row] for k, v in rows.items()}, **common)


def test_graphs_need_a_gpu(tiny):
    with pytest.raises(FinCADError, match="need a GPU"):
        FinCAD(tiny.model, tiny.tokenizer, cuda_graphs=True)


def test_a_shared_prefix_is_read_once_and_remembered(tiny):
    passes = Passes(tiny.model)
    tiny.generate(list("abcdefgh"), system="x" * 300, strength=0, max_new_tokens=1)
    assert 300 < sum(passes.sizes) < 340
    passes.sizes.clear()
    tiny.generate(list("ijklmnop"), system="x" * 300, strength=0, max_new_tokens=1)
    assert sum(passes.sizes) < 40


def test_a_step_is_one_pass_with_no_prior_at_strength_zero(tiny):
    passes = Passes(tiny.model)
    tiny.generate(["a", "b", "c"], prior="p", strength=[0, 1, 0], max_new_tokens=3)
    assert passes.sizes[1:] == [4, 4, 4]


def test_finished_rows_leave_the_pass(restless):
    cad = checked(FinCAD(restless.model, restless.tokenizer))
    passes = Passes(cad.model)
    replies = cad.generate(list("abcdef"), strength=0, max_new_tokens=99)
    assert sum(passes.sizes[1:]) == sum(len(reply.tokens) + 1 for reply in replies)


def test_forced_tokens_are_fed_in_bulk(tiny):
    passes = Passes(tiny.model)
    reply = tiny.generate("a", prior="p", strength=1, schema=SCHEMA)
    assert len(reply.tokens) > 30
    assert len(passes.sizes) == 3  # the prompts, and one pass for each of two choices


def test_bulk_feeding_equals_feeding_one_by_one(tiny, monkeypatch):
    rows = random_rows(random.Random(3), 8) | {"schema": [SCHEMA, None] * 4, "max_new_tokens": 45}
    fast = tiny.generate(**rows)
    monkeypatch.setattr("fincad.engine.runner._may_be_packed", lambda model: False)
    assert FinCAD(tiny.model, tiny.tokenizer).generate(**rows) == fast


def test_a_retry_does_not_read_the_prompts_again(tiny):
    passes = Passes(tiny.model)
    tiny.generate("c" * 100, prior="p" * 100, strength=1, max_new_tokens=2, parse=int)
    assert passes.sizes[1:] == [2] * 12


def test_probes_share_their_prefixes_and_are_cached(tiny):
    passes = Passes(tiny.model)
    dates = [f"2020-01-{day:02}" for day in range(1, 29)]
    probes = tiny.probe("AB", dates)
    assert sum(passes.sizes) < (28 + 12) * len(prompt_tokens(tiny.tokenizer, tiny.instruction)) / 5
    passes.sizes.clear()
    assert tiny.probe("AB", dates[::-1]) == probes[::-1]
    assert passes.sizes == []
    alone = FinCAD(tiny.model, tiny.tokenizer).probe("AB", dates[20])
    assert alone.p_up == pytest.approx(probes[20].p_up, abs=1e-5)


def test_the_last_layer_works_only_for_the_logits_that_are_wanted(tiny):
    sizes = []
    projection = tiny.model.model.layers[-1].mlp.up_proj
    projection.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[1]))
    tiny.probe("AB", "2020-01-02")
    tiny.generate("c" * 100, strength=0, max_new_tokens=1)
    assert sizes == [13, 1]  # the probe with its twelve calibrations, and the one step


def test_logits_stay_in_fp32_when_the_model_is_bf16(tiny_folder):
    cad = FinCAD.from_pretrained(tiny_folder, device="cpu", dtype="bfloat16")
    p_up = torch.tensor([p.p_up for p in cad.probe(list("ABCDEF"), "2020-01-02")], dtype=float)
    gaps = p_up.logit() * 2**12  # whole numbers, had each logit been rounded to bf16
    assert (gaps - gaps.round()).abs().max() > 0.1
    assert cad.generate("a", prior="p", strength=1, max_new_tokens=3).tokens


def test_the_model_is_left_as_it_was(tiny):
    before = tiny.model.config._attn_implementation
    tiny.generate("a", entity="AB", date="2020-01-02", max_new_tokens=2)
    assert tiny.model.config._attn_implementation == before
    assert not any("forward" in vars(module) for module in tiny.model.modules())


def test_a_step_sends_as_much_to_the_device_for_many_rows_as_for_few(tiny, monkeypatch):
    sent = []

    def counted(tensor, device):
        sent.append(tensor)
        return tensor

    for module in ("runner", "grammar", "sampling"):
        monkeypatch.setattr(f"fincad.engine.{module}.to_device", counted)

    def copies(rows):
        sent.clear()
        tiny.generate(["a"] * rows, prior="p", strength=[0, 1] * (rows // 2), schema=SCHEMA)
        return len(sent)

    copies(16)  # reads the prompts
    assert copies(16) == copies(2) > 0
