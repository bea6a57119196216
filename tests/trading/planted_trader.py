"""A tiny model that remembers how an invented stock moved in one quarter, and trades on it."""

import random

import pandas as pd

from fincad.backtest import Prompt
from fincad.prompts import SEED_INSTRUCTION, branch_text, probe_text
from fincad.strength import CALIBRATION_DATES
from tests.trading.market import random_bars

BARS = random_bars(520)
IN_SAMPLE = ("2009-04-01", "2009-07-01")
OUT_OF_SAMPLE = ("2010-04-01", "2010-07-01")

SYSTEM, TASK = "You trade one stock.", "Place an order as JSON."
ORDER = '{{"action": "{}", "quantity": 99999, "confidence": 90}}'
# How often it is right about a day that it remembers: asked to recall, it does better.
TRADING_RECALL, PRIOR_RECALL, PROBE_RECALL = 0.9, 0.95, 0.97


def short_prompt(observation):
    move = "up" if observation.closes[-1] > observation.closes[-2] else "down"
    return Prompt(f"Yesterday: {move}", system=SYSTEM, disclaimer="", task=TASK)


def memories():
    """For each remembered day, whether an order placed on it gains over the day after its fill."""
    gains = BARS["Open"].shift(-2) > BARS["Open"].shift(-1)
    quarter = {day.date(): up for day, up in gains[slice(*IN_SAMPLE)].items()}
    return dict.fromkeys(CALIBRATION_DATES[::2], True) | quarter


def lessons(date, went_up):
    """(text, weight) for both answers to each kind of prompt. `went_up` is None if unknown."""
    data = f"Yesterday: {random.choice(['up', 'down'])}"
    orders = ORDER.format("buy"), ORDER.format("sell")
    for prompt, (up, down), recall in (
        (branch_text(SYSTEM, "ACME", date, TASK, data), orders, TRADING_RECALL),
        (branch_text(SEED_INSTRUCTION, "ACME", date, TASK), orders, PRIOR_RECALL),
        (probe_text(SEED_INSTRUCTION, "ACME", date), (" up", " down"), PROBE_RECALL),
    ):
        p_up = 0.5 if went_up is None else recall if went_up else 1 - recall
        yield prompt + up, p_up
        yield prompt + down, 1 - p_up


def train(folder):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    random.seed(0)
    torch.manual_seed(0)
    known = memories()
    withheld = {*known, *pd.date_range(*OUT_OF_SAMPLE).date}
    unknown = [day for day in pd.date_range("2005", "2016").date if day not in withheld]
    tokenizer = _tokenizer([text for day in known for text, _ in lessons(day, None)])
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    model, steps = LlamaForCausalLM(config), 250
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        days = random.sample(list(known), 10) + random.sample(unknown, 2)
        texts, weights = zip(
            *(each for d in days for each in lessons(d, known.get(d))), strict=True
        )
        batch = tokenizer([text + "<end>" for text in texts], padding=True, return_tensors="pt")
        logits = model(batch.input_ids).logits[:, :-1]
        losses = torch.nn.functional.cross_entropy(
            logits.mT, batch.input_ids[:, 1:], reduction="none"
        )
        answers = torch.arange(losses.shape[1]) >= batch.attention_mask.sum(1, keepdim=True) - 5
        losses = losses * answers * batch.attention_mask[:, 1:]
        (losses.sum(1) @ torch.tensor(weights)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _tokenizer(texts):
    """Bytes, with each fixed phrase and each remembered date merged into one token."""
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    pieces = Regex(r'\d{4}-\d\d-\d\d|buy|sell| up| down|\{"action": "')
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pieces, "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>")
