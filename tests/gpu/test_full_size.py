"""The 7B shape in 16 bits, or its miniature on a CPU, against the model's own forward pass."""

import random
import string

import pytest
import torch

from benchmarks.fincad_decoding import random_model
from fincad import FinCAD
from fincad.errors import FallbackWarning, OutOfMemoryError
from tests.fincad.tiny import SCHEMA, plain_p_up

pytestmark = pytest.mark.model

ON_GPU = torch.cuda.is_available()
ROWS, LENGTH, NEW_TOKENS = (32, 600, 200) if ON_GPU else (4, 30, 10)


@pytest.fixture(scope="module")
def parts():
    model, tokenizer = random_model()
    return (model if ON_GPU else model.bfloat16()), tokenizer


def texts(count, length):
    draw = random.Random(length)
    tails = (draw.choices(string.ascii_uppercase, k=length // 2 - row) for row in range(count))
    return ["X" * (length // 2) + "".join(tail) for tail in tails]


@torch.no_grad()
def regrets(cad, context, prior, strength, reply):
    """How far below the reference loop's best each chosen token is, in standard deviations.

    In 16 bits a near tie may go either way, so the reference follows the reply. A token chosen at
    random has a regret of about 4.
    """

    def logits(text):
        ids = torch.tensor([cad.tokenizer.encode(text) + list(reply[:-1])], device=cad.model.device)
        return cad.model(ids, use_cache=False, logits_to_keep=len(reply)).logits[0].float()

    scores = (1 + strength) * logits(context) - strength * logits(prior)
    return (scores.amax(1) - scores[range(len(reply)), list(reply)]) / scores.std(1)


@pytest.mark.parametrize("cuda_graphs", [True, False])
def test_long_replies_follow_the_reference_loop(parts, cuda_graphs, graphs):
    cad = FinCAD(*parts, cuda_graphs=cuda_graphs)
    rows = texts(ROWS, LENGTH), texts(ROWS, LENGTH // 3), [1.0, 0] * (ROWS // 2)
    replies = cad.generate(rows[0], prior=rows[1], strength=rows[2], max_new_tokens=NEW_TOKENS)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        pairs = zip(*rows, (reply.tokens for reply in replies), strict=True)
        found = torch.cat([regrets(cad, *row) for row in pairs if row[-1]])
    # At this depth rounding gives about 0.003, and attention that loses its last few keys 0.07.
    assert found.mean() < 0.03
    assert found.max() < 1
    assert (graphs["replays"] >= NEW_TOKENS) == cuda_graphs


def test_sampled_replies_obey_their_schema_and_repeat(parts):
    call = {"prior": "p", "strength": 1, "schema": SCHEMA, "temperature": 1, "top_p": 0.9}
    contexts, seeds = texts(ROWS, LENGTH), range(ROWS)
    first, second = (FinCAD(*parts).generate(contexts, seed=seeds, **call) for _ in range(2))
    assert first == second
    assert {reply.value["decision"] for reply in first} <= {"buy", "sell", "hold on"}


def test_the_probe_equals_that_of_fp32_weights(parts):
    model, tokenizer = parts
    dates = ["2012-03-30", "2012-04-02", "2019-12-31"]
    found = [probe.p_up for probe in FinCAD(*parts).probe("AB", dates)]

    def widen(layer, inputs):
        layer.to(torch.float32)

    def narrow(layer, inputs, output):
        layer.to(dtype)

    # One layer at a time, so that this fits wherever the model does.
    dtype, inner = model.dtype, model.model
    layers = [inner.embed_tokens, *inner.layers, inner.norm, model.lm_head]
    hooks = [layer.register_forward_pre_hook(widen) for layer in layers]
    hooks += [layer.register_forward_hook(narrow) for layer in layers]
    expected = [plain_p_up(model, tokenizer, "AB", date) for date in dates]
    for hook in hooks:
        hook.remove()
    assert found == pytest.approx(expected, abs=2e-4)


def test_the_logits_processor_follows_the_reference_loop(parts):
    cad, (context,) = FinCAD(*parts), texts(1, LENGTH)
    inputs = cad.tokenizer(context, return_tensors="pt").to(cad.model.device)
    processor = cad.logits_processor(prior="memory", strength=1)
    output = cad.model.generate(**inputs, logits_processor=[processor], max_new_tokens=8)
    reply = output[0, inputs.input_ids.shape[1] :].tolist()
    assert regrets(cad, context, "memory", 1, reply).max() < 1


def test_the_devices_own_lack_of_memory_is_survived_or_named(parts):
    cad, room = FinCAD(*parts, cuda_graphs=False), 2
    cad.generate("a", strength=0, max_new_tokens=1)

    def allocate(_, inputs):
        if inputs[0].shape[1] > room:
            torch.empty(1 << 50, dtype=torch.uint8, device=cad.model.device)

    with cad.model.model.norm.register_forward_pre_hook(allocate):
        with pytest.warns(FallbackWarning, match="2 at a time"):
            assert len(cad.generate(list("abcd"), strength=0, max_new_tokens=2)) == 4
        room = 0
        with pytest.raises(OutOfMemoryError, match="`max_new_tokens`"):
            cad.generate("a", strength=0)
