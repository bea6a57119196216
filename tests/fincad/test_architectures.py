"""Every kind of model gives the reference loop's tokens, on the fast path or the plain one."""

import pytest

from fincad import FinCAD
from tests.fincad.tiny import Passes, plain_p_up, reference, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.model

DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10000.0}
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}
PACKED = {
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": 9},
    "mixtral": EXPERTS,
    "gemma2": {"sliding_window": 9, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0},
    "gemma3_text": {"sliding_window": 9},
    "phimoe": EXPERTS | {"sliding_window": 9},
    "diffllama": {},
    "gemma4_text": {"sliding_window": 9, "vocab_size_per_layer_input": 300, "global_head_dim": 16},
    "phi3": {},
    "phi": {},
    "olmo2": {},
    "granite": {"logits_scaling": 4.0, "attention_multiplier": 0.5},
    "gpt_neox": {},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.3},
}
PLAIN = {
    "llama": {"rope_parameters": DYNAMIC_ROPE},
    "bloom": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"]},
    "doge": {},
    "gpt_oss": EXPERTS | {"sliding_window": 9},
    "mamba": {},
}


@pytest.mark.parametrize("kind", PACKED | PLAIN)
def test_decoding_and_probing_equal_the_reference(kind):
    tokenizer = tiny_tokenizer()
    cad = FinCAD(tiny_model(tokenizer, kind, **(PACKED | PLAIN)[kind]), tokenizer)
    cad.generate("#", strength=0, max_new_tokens=1)  # the check of first use
    passes = Passes(cad.model)
    contexts, prior = ["prices rose and rose again", "prices rose, then fell"], "from memory"
    replies = cad.generate(contexts, prior=prior, strength=1.5, max_new_tokens=5)
    assert (len(passes.sizes) <= 6) == (kind in PACKED)
    assert [r.tokens for r in replies] == [reference(cad, c, prior, 1.5, 5) for c in contexts]
    expected = plain_p_up(cad.model, tokenizer, "AB", "2012-03-30")
    assert cad.probe("AB", "2012-03-30").p_up == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", PACKED | PLAIN)
def test_bf16_weights_are_probed_in_fp32_and_raise_no_alarm(kind):
    tokenizer = tiny_tokenizer()
    cad = FinCAD(tiny_model(tokenizer, kind, **(PACKED | PLAIN)[kind]).bfloat16(), tokenizer)
    assert len(cad.generate(["a", "b"], prior="p", strength=1, max_new_tokens=2)) == 2
    (found,) = cad.prober.p_up([("AB", "2012-03-30")])
    expected = plain_p_up(cad.model.float(), tokenizer, "AB", "2012-03-30")
    assert found == pytest.approx(expected, abs=1e-4)
