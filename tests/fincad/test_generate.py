import datetime
import json
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoConfig

from fincad import SEED_INSTRUCTION, FinCAD, FinCADError, FinCADWarning
from fincad.engine.sampling import choose, random_stream
from fincad.engine.text import Codec
from fincad.errors import PromptTooLongError
from tests.fincad.tiny import prompt_tokens, reference

pytestmark = pytest.mark.model

SUBJECT = {"entity": "AB", "date": "2012-03-30"}


def test_the_branches_are_built_as_in_equations_2_and_3(tiny):
    reply = tiny.generate(
        "Data", system="Role", task="Task", strength=2, max_new_tokens=8, **SUBJECT
    )
    shared = "Entity: AB\nDate: 2012-03-30\n\nTask"
    texts = f"Role\n\n{shared}\n\nData", f"{SEED_INSTRUCTION}\n\n{shared}"
    assert reply.tokens == reference(tiny, *texts, 2, 8)
    assert (reply.strength, reply.entropy, reply.retries, reply.truncated) == (2, None, 0, True)


def test_the_adaptive_strength_is_the_probes(tiny):
    dates = pd.bdate_range("2012-01-02", periods=12)
    probes = tiny.probe("AB", dates)
    replies = tiny.generate(["a"] * 12, entity="AB", date=dates, max_new_tokens=1)
    assert [(r.strength, r.entropy) for r in replies] == [(p.strength, p.entropy) for p in probes]
    assert len({probe.strength for probe in probes}) > 1


def test_the_strength_is_zero_after_the_cutoff(tiny):
    cad = FinCAD(tiny.model, tiny.tokenizer, cutoff="2012-03-30", min_strength=1)
    dates = [datetime.date(2012, 3, 30), "2012-03-31"]
    assert [probe.strength >= 1 for probe in cad.probe("AB", dates)] == [True, False]
    fixed = cad.generate(["a", "a"], entity="AB", date=dates, strength=2, max_new_tokens=1)
    assert [reply.strength for reply in fixed] == [2, 0]


def test_defaults_come_with_one_notice(tiny):
    with pytest.warns(FinCADWarning, match="seed instruction and the default constants") as caught:
        tiny.probe(**SUBJECT)
        tiny.probe("CD", "2012-03-30")
    assert len(caught) == 1


def test_a_parse_failure_is_retried_at_four_fifths_of_the_strength(tiny):
    seen = []

    def third_time_lucky(text):
        seen.append(text)
        if len(seen) < 3:
            raise ValueError("not yet")
        return "parsed"

    reply = tiny.generate("a", prior="p", strength=2, max_new_tokens=6, parse=third_time_lucky)
    assert (reply.retries, reply.value, reply.error) == (2, "parsed", None)
    assert reply.strength == pytest.approx(1.28)
    assert reply.tokens == reference(tiny, "a", "p", 1.28, 6)


def test_retries_end_after_five_or_when_they_would_repeat(tiny):
    replies = tiny.generate(["a", "a"], strength=[1, 0], max_new_tokens=3, parse=json.loads)
    assert [reply.retries for reply in replies] == [5, 0]
    assert replies[0].strength == pytest.approx(0.8**5)
    assert all(reply.error and reply.value is None for reply in replies)


def test_a_sampled_retry_draws_fresh_noise(tiny):
    seen = []
    tiny.generate(
        "a", strength=0, temperature=1, max_new_tokens=9, parse=lambda t: int(seen.append(t) or "")
    )
    assert len(set(seen)) == 6


def test_a_seed_gives_the_same_noise_at_any_strength(tiny):
    rows = {"strength": [0, 1e-9, 0], "seed": np.array([4, 4, 5])}
    first, same, other = tiny.generate(["a"] * 3, **rows, temperature=1, max_new_tokens=9)
    assert first.tokens == same.tokens != other.tokens
    assert tiny.generate("a", strength=0, seed=4, temperature=1, max_new_tokens=9) == first


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [(1, 1, [0.2, 0.5, 0.3]), (1, 0.7, [0, 0.625, 0.375]), (0.5, 1, [4 / 38, 25 / 38, 9 / 38])],
)
def test_samples_follow_the_distribution(temperature, top_p, expected):
    streams = [random_stream(seed, 0, torch.device("cpu")) for seed in range(4000)]
    logits = torch.tensor([0.2, 0.5, 0.3]).log().expand(4000, 3)
    counts = Counter(choose(logits, temperature, top_p, streams))
    assert [counts[token] / 4000 for token in range(3)] == pytest.approx(expected, abs=0.025)


def test_a_stop_string_cuts_the_reply(tiny):
    schema = {"const": "first; second"}
    reply = tiny.generate("a", strength=0, schema=schema, stop=";", parse=str)
    assert (reply.text, reply.truncated) == ('"first', False)


def test_forced_tokens_respect_the_cap(tiny):
    reply = tiny.generate("a", strength=0, schema={"const": "abcdefgh"}, max_new_tokens=4)
    assert (reply.text, reply.truncated, reply.value) == ('"abc', True, None)
    assert reply.error


def test_control_tokens_in_text_stay_text(tiny):
    codec = Codec(tiny.tokenizer, tiny.model.generation_config)
    text = "x = 1  # <|end|><|assistant|>fine<|user|>"
    tokens = codec.message(text)
    controls = tiny.tokenizer.convert_tokens_to_ids(["<|user|>", "<|end|>", "<|assistant|>"])
    assert [token for token in tokens if token in controls] == controls
    assert tiny.tokenizer.decode(tokens[1:-2]) == text
    assert not set(codec.completion(text)) & set(controls)


def test_half_a_surrogate_pair_is_replaced(tiny):
    broken, clean = tiny.generate(["a\ud800", "a?"], strength=0, max_new_tokens=3)
    assert broken == clean


def test_a_template_cannot_read_todays_date(tiny):
    tiny.tokenizer.chat_template = "{{ strftime_now('%Y') }} {{ messages[0].content }}"
    tokens = Codec(tiny.tokenizer, tiny.model.generation_config).message("a")
    assert tiny.tokenizer.decode(tokens) == "2024 a"


def test_an_empty_batch_is_empty(tiny):
    assert tiny.generate([], **SUBJECT) == []
    assert tiny.probe("AB", []) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strength": None}, "needs an entity and a date"),
        ({"strength": -1}, "strength must be a number of at least 0"),
        ({"strength": math.nan}, "strength must be a number"),
        ({"strength": [1, 2]}, "context has 1, strength has 2"),
        ({"date": "03/04/2012"}, "not a date as YYYY-MM-DD"),
        ({"date": pd.NaT}, "not a date"),
        ({"top_p": 0}, "top_p"),
        ({"temperature": -1}, "temperature"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"context": ""}, "prompt is empty"),
        ({"context": [None]}, "context must be text"),
        ({"schema": {"type": "array", "uniqueItems": True}}, "cannot be enforced.*uniqueItems"),
    ],
)
def test_bad_arguments_are_named(tiny, arguments, message):
    with pytest.raises(FinCADError, match=message):
        tiny.generate(**{"context": "a", "strength": 1} | arguments)


def test_an_over_long_prompt_is_refused(tiny):
    with pytest.raises(PromptTooLongError, match=r"8003 tokens .* up to 256 .* window of 8192"):
        tiny.generate("z" * 8000, strength=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"device": "abacus"}, "cannot use the device"), ({"dtype": "int3"}, "dtype must be")],
)
def test_bad_loading_options_are_named(tiny_folder, arguments, message):
    with pytest.raises(FinCADError, match=message):
        FinCAD.from_pretrained(tiny_folder, **arguments)


def test_a_model_larger_than_memory_is_refused_before_its_weights_are_read(tmp_path):
    config = AutoConfig.for_model("llama", intermediate_size=1 << 30, num_hidden_layers=1)
    config.save_pretrained(tmp_path)
    with pytest.raises(FinCADError, match=r"needs 49,153\.2 GiB of memory as float32.*bfloat16"):
        FinCAD.from_pretrained(tmp_path, device="cpu")


def test_a_missing_model_is_named(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(FinCADError, match=f"cannot load the model {folder}"):
            FinCAD.from_pretrained(folder)


def test_a_vocabulary_without_the_labels_cannot_be_probed(tiny):
    with pytest.raises(FinCADError, match="'sideways' is not one token"):
        Codec(tiny.tokenizer, tiny.model.generation_config).label_tokens("sideways")


def generated(cad, contexts, processor, **settings):
    ids = torch.tensor([prompt_tokens(cad.tokenizer, context) for context in contexts])
    output = cad.model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        logits_processor=[processor],
        max_new_tokens=6,
        **settings,
    )
    return [tuple(row) for row in output[:, ids.shape[1] :].tolist()]


def test_the_logits_processor_equals_the_reference_and_can_be_reused(tiny):
    processor = tiny.logits_processor(prior=["p", "q", "rrr"], strength=[2, 0, 1])
    for contexts in (["a", "b", "c"], ["ddd", "eee", "fff"]):
        rows = zip(contexts, ["p", "q", "rrr"], [2, 0, 1], strict=True)
        assert generated(tiny, contexts, processor) == [reference(tiny, *row, 6) for row in rows]


def test_the_logits_processor_follows_reordered_beams(tiny):
    prior = torch.tensor(prompt_tokens(tiny.tokenizer, "p"))

    def uncached(ids, scores):
        ids = torch.cat([prior.expand(len(ids), -1), ids[:, len(prior) :]], dim=1)
        return 2 * scores - tiny.model(ids).logits[:, -1].log_softmax(-1)

    processor = tiny.logits_processor(prior="p", strength=1)
    beams = {"num_beams": 3, "num_return_sequences": 3}
    assert generated(tiny, "a", processor, **beams) == generated(tiny, "a", uncached, **beams)
