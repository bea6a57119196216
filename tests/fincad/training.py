"""Train a tiny language model, with a tokenizer of its own, to complete given prompts."""

import random

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

END = "<end>"


def train_tokenizer(lessons, pieces):
    """Byte-level BPE that splits at `pieces` alone, so fixed wording becomes one token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pieces), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=4000,
        special_tokens=[END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = (text for prompt, answers in lessons for text in (prompt, *answers))
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END)


def train(lessons, tokenizer, folder, *, steps, batch_size=48, seed=0):
    """Save to `folder` a model taught `lessons`: (prompt, {completion: probability}) pairs."""
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=4096,
        initializer_range=0.08,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = LlamaForCausalLM(config)
    encoded = [_encode(tokenizer, *lesson) for lesson in lessons]
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    draw = random.Random(seed)
    for _ in range(steps):
        rows = [row for lesson in draw.choices(encoded, k=batch_size) for row in lesson]
        tokens, weights = (
            torch.nn.utils.rnn.pad_sequence(column, batch_first=True)
            for column in zip(*rows, strict=True)
        )
        taught = weights[:, 1:] > 0
        hidden = model.model(input_ids=tokens[:, :-1], use_cache=False).last_hidden_state
        losses = torch.nn.functional.cross_entropy(
            model.lm_head(hidden[taught]), tokens[:, 1:][taught], reduction="none"
        )
        optimiser.zero_grad()
        (losses @ weights[:, 1:][taught] / batch_size).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _encode(tokenizer, prompt, answers):
    start = tokenizer.encode(prompt)
    rows = []
    for completion, probability in answers.items():
        rest = [*tokenizer.encode(completion), tokenizer.eos_token_id]
        weights = [0.0] * len(start) + [float(probability)] * len(rest)
        rows.append((torch.tensor(start + rest), torch.tensor(weights)))
    return rows
