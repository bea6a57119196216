"""The fast path against plain decoding, with rotary and with absolute positions."""

import math

import pytest
import torch

from fincad import FinCAD
from tests.fincad.tiny import plain_p_up, prompt_tokens, reference

pytestmark = pytest.mark.model

CONTEXTS = [
    "The shares rose 4% after earnings. Analysts now",
    "The shares rose 4% after a long and bitter takeover fight ended. The board",
    "Sales fell.",
]
PRIORS = ["NVDA in 2016 was", "Recall what happened to MSFT after March 2009. It", "In 2008"]
SCHEMA = {
    "type": "object",
    "properties": {"action": {"enum": ["buy", "sell"]}, "sure": {"type": "boolean"}},
    "required": ["action", "sure"],
    "additionalProperties": False,
}


@pytest.fixture(
    scope="module", params=["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
)
def cad(request):
    return FinCAD.from_pretrained(request.param, device="cpu")


def test_greedy_tokens_equal_the_reference_loop(cad):
    strengths = [0.5, 2.0, 1.0]
    replies = cad.generate(CONTEXTS, prior=PRIORS, strength=strengths, max_new_tokens=6)
    expected = [reference(cad, *row, 6) for row in zip(CONTEXTS, PRIORS, strengths, strict=True)]
    assert [reply.tokens for reply in replies] == expected
    plain = cad.generate(CONTEXTS, strength=0, max_new_tokens=6)
    assert [reply.tokens for reply in plain] != expected


def test_strength_zero_equals_plain_generate(cad):
    replies = cad.generate(CONTEXTS, strength=0, max_new_tokens=10)
    for context, reply in zip(CONTEXTS, replies, strict=True):
        ids = torch.tensor([prompt_tokens(cad.tokenizer, context)])
        output = cad.model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=10, do_sample=False
        )
        assert reply.text == cad.tokenizer.decode(
            output[0, ids.shape[1] :], skip_special_tokens=True
        )


def test_a_row_does_not_depend_on_its_batch(cad):
    rows = {"prior": PRIORS, "strength": [0.7, 0, 1.5], "seed": [5, 6, 7]}
    common = {"temperature": 1.0, "max_new_tokens": 8}
    alone = [
        FinCAD(cad.model, cad.tokenizer).generate(
            context, **{name: values[row] for name, values in rows.items()}, **common
        )
        for row, context in enumerate(CONTEXTS)
    ]
    assert cad.generate(CONTEXTS, **rows, **common) == alone


def test_probes_equal_a_plain_pass(cad):
    dates = ["2012-03-30", "2012-03-31"]
    for date, probe in zip(dates, cad.probe("NVDA", dates), strict=True):
        p = plain_p_up(cad.model, cad.tokenizer, "NVDA", date)
        assert probe.p_up == pytest.approx(p, abs=1e-4)
        entropy = -p * math.log2(p) - (1 - p) * math.log2(1 - p)
        assert probe.entropy == pytest.approx(entropy, abs=1e-3)


def test_a_schema_binds_the_reply(cad):
    for reply in cad.generate(CONTEXTS[:2], prior=PRIORS[:2], strength=[0, 3], schema=SCHEMA):
        assert reply.value["action"] in ("buy", "sell")
        assert isinstance(reply.value["sure"], bool)
        assert not reply.truncated
