"""Small models with random weights, and the slow, obvious decoding that they are held to."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from fincad import SEED_INSTRUCTION

TEMPLATE = (
    "{% for m in messages %}<|user|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

SCHEMA = {
    "type": "object",
    "properties": {"decision": {"enum": ["buy", "sell", "hold on"]}, "firm": {"type": "boolean"}},
    "required": ["decision", "firm"],
    "additionalProperties": False,
}


def random_rows(draw, count):
    """Prompts that share prefixes of every length, or are the same."""

    def text():
        return "".join(draw.choices(["a", "bb", "c" * 70], k=draw.randint(1, 6)))

    return {
        "context": [text() for _ in range(count)],
        "prior": [text() for _ in range(count)],
        "strength": draw.choices([0, 0.5, 2], k=count),
    }


def tiny_tokenizer():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=300, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(["up down Up Down went up Down"], trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")
    tokenizer.add_tokens(["<|user|>", "<|assistant|>"])  # control tokens, yet not marked special
    tokenizer.chat_template = TEMPLATE
    return tokenizer


def tiny_model(tokenizer, kind="llama", seed=0, **settings):
    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 8192,
        "initializer_range": 0.3,
        "bos_token_id": None,
        "pad_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
    }
    config = AutoConfig.for_model(kind, **shape | settings)
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def save_tiny(folder, **settings):
    tokenizer = tiny_tokenizer()
    tiny_model(tokenizer, **settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def prompt_tokens(tokenizer, text):
    if not tokenizer.chat_template:
        return tokenizer.encode(text)
    chat = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


@torch.no_grad()
def next_logits(model, tokens):
    ids = torch.tensor([tokens], device=model.device)
    return model(input_ids=ids, use_cache=False, logits_to_keep=1).logits[0, -1]


def plain_p_up(model, tokenizer, entity, date):
    text = f"{SEED_INSTRUCTION}\n\nAfter {date}, {entity} stock went"
    logits = next_logits(model, tokenizer.encode(text))
    up, down = (
        max(logits[ids[0]] for ids in tokenizer(words).input_ids if len(ids) == 1)
        for words in (["up", " up", "Up", " Up"], ["down", " down", "Down", " Down"])
    )
    return float((up - down).sigmoid())


def checked(cad):
    """Get the checks of first use out of the way, before passes are counted."""
    cad.generate("#", strength=0, max_new_tokens=1)
    cad.probe("ZZ", "1999-01-04")
    return cad


def reference(cad, context, prior, strength, new_tokens):
    """Algorithm 1's inner loop, with no cache and no batch."""
    prompts = [prompt_tokens(cad.tokenizer, text) for text in (context, prior)]
    reply = []
    for _ in range(new_tokens):
        informed, remembered = (next_logits(cad.model, prompt + reply) for prompt in prompts)
        token = int(((1 + strength) * informed - strength * remembered).argmax())
        if token == cad.tokenizer.eos_token_id:
            break
        reply.append(token)
    return tuple(reply)


class Passes:
    """The number of tokens in each forward pass of a model."""

    def __init__(self, model):
        self.sizes = []
        model.get_input_embeddings().register_forward_pre_hook(
            lambda _, inputs: self.sizes.append(inputs[0].numel())
        )
