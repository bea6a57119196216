"""FinCAD against the procedure of the paper's authors, at equal prompts and output lengths.

OMP_NUM_THREADS=1 python benchmarks/fincad_decoding.py    # the CPU rows, on SmolLM2-135M
python benchmarks/fincad_decoding.py --case gpu           # the GPU rows, with no download

The authors decode a cached batch of two padded rows, one decision and one probe at a time. Contexts
have 600 tokens and share their first 250; priors have 200 and share only the chat template. Probes
are of consecutive weekdays, and FinCAD's twelve calibration probes count as probes. Each time is
the best of interleaved rounds, after a warm-up that includes FinCAD's check of its fast path.

The CPU's floor is the share of FinCAD's time that goes to products with the weights, in one more
run. It leaves out attention and everything else, so no tuning of the rest can pass it.
"""

import argparse
import datetime
import itertools
import random
import string
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast, Qwen2Config
from transformers.utils import logging

from fincad import SEED_INSTRUCTION, FinCAD, FinCADWarning
from fincad.engine.text import Codec
from fincad.errors import FallbackWarning
from fincad.loading import default_dtype
from fincad.prompts import probe_text

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, SHARED, PRIOR = 600, 250, 200
STRENGTH = 1.0
QWEN_7B = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}
MINIATURE = {
    "vocab_size": 2048,
    "hidden_size": 56,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 7,
    "num_key_value_heads": 1,
    "initializer_range": 0.1,
}
HEADINGS = f"{'time for one':<24}{'baseline':>12}{'FinCAD':>12}{'ratio':>8}"
# One thread's CPU time is its wall time, less whatever other processes took from it.
ONE_CORE = torch.get_num_threads() == 1 and not torch.cuda.is_available()
CLOCK = time.process_time if ONE_CORE else time.perf_counter


def baseline_decision(model, context: list[int], prior: list[int], new_tokens: int) -> list[int]:
    """One decision: a cached batch of two left-padded rows."""
    padding = len(context) - len(prior)
    ids = torch.tensor([context, [0] * padding + prior], device=model.device)
    mask = torch.ones_like(ids)
    mask[1, :padding] = 0
    cache, reply = None, []
    for _ in range(new_tokens):
        output = model(input_ids=ids, attention_mask=mask, cache=cache, use_cache=True)
        logits, cache = output.logits[:, -1], output.cache
        reply.append(int(((1 + STRENGTH) * logits[0] - STRENGTH * logits[1]).argmax()))
        ids = torch.full((2, 1), reply[-1], device=model.device)
        mask = torch.cat([mask, mask[:, -1:]], dim=1)
    return reply


def baseline_probe(model, tokenizer, labels: list[int], entity: str, date: datetime.date) -> list:
    """One probe: an uncached pass of its own."""
    ids = tokenizer(probe_text(SEED_INSTRUCTION, entity, date), return_tensors="pt").input_ids
    return model(input_ids=ids.to(model.device), use_cache=False).logits[0, -1, labels].tolist()


def seconds(work: Callable[[], object]) -> float:
    """Every `work` reads its result back, which waits for the GPU."""
    start = CLOCK()
    with torch.inference_mode():
        work()
    return CLOCK() - start


def share_in_products(model, work: Callable[[], object]) -> float:
    """The part of the work's time that the model's linear layers take."""
    spent = 0.0

    def enter(*_: object) -> None:
        nonlocal spent
        spent -= CLOCK()

    def leave(*_: object) -> None:
        nonlocal spent
        spent += CLOCK()

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(enter))
                hooks.enter_context(layer.register_forward_hook(leave))
        whole = seconds(work)
    return spent / whole


class Timing(NamedTuple):
    """Seconds for one decision or probe."""

    baseline: float
    fincad: float
    floor: float | None


class Workload:
    """Prompts of exact lengths. Each call shares nothing with those before it."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._random = random.Random(0)
        texts = (codec.decode([token]) for token in range(1000, min(20000, len(codec.tokenizer))))
        self._words = [text for text in texts if text[:1] == " " and text[1:].isalpha()]
        self._template = len(codec.message(self._words[0])) - 1

    def texts(self, rows: int) -> tuple[list[str], list[str]]:
        lead = self._text(SHARED - self._template)
        contexts = [self._fill(lead, CONTEXT) for _ in range(rows)]
        return contexts, [self._fill("", PRIOR) for _ in range(rows)]

    def _fill(self, start: str, length: int) -> str:
        text = start + self._text(1)
        return text + self._text(length - len(self._codec.message(text)))

    def _text(self, words: int) -> str:
        return "".join(self._random.choices(self._words, k=words))


def decisions(cad: FinCAD, rows: int, new_tokens: int, rounds: int, floor: bool = False) -> Timing:
    codec = Codec(cad.tokenizer, cad.model.generation_config)
    workload = Workload(codec)

    def baseline() -> float:
        (context,), (prior,) = workload.texts(1)
        prompts = codec.message(context), codec.message(prior)
        assert tuple(map(len, prompts)) == (CONTEXT, PRIOR)
        return seconds(lambda: baseline_decision(cad.model, *prompts, new_tokens))

    def batch(rows: int) -> Callable[[], None]:
        contexts, priors = workload.texts(rows)

        def work() -> None:
            replies = cad.generate(
                contexts, prior=priors, strength=STRENGTH, max_new_tokens=new_tokens
            )
            assert all(len(reply.tokens) == new_tokens for reply in replies)

        return work

    # Warm-up. On a GPU it must have the batch's own shape, to capture its graph.
    baseline(), seconds(batch(1 if cad.model.device.type == "cpu" else rows))
    timings = [(baseline(), seconds(batch(rows)) / rows) for _ in range(rounds)]
    slow, fast = map(min, zip(*timings, strict=True))
    return Timing(slow, fast, fast * share_in_products(cad.model, batch(rows)) if floor else None)


def probes(cad: FinCAD, days: int, rounds: int) -> Timing:
    codec = Codec(cad.tokenizer, cad.model.generation_config)
    labels = codec.label_tokens("up") + codec.label_tokens("down")
    calendar = (datetime.date(2018, 1, 1) + datetime.timedelta(day) for day in range(2 * days + 2))
    dates = [date for date in calendar if date.weekday() < 5][:days]

    def timed(entity: str) -> tuple[float, float]:
        sample = dates[:8]
        slow = seconds(
            lambda: [baseline_probe(cad.model, cad.tokenizer, labels, entity, d) for d in sample]
        )
        return slow / len(sample), seconds(lambda: cad.probe(entity, dates)) / (days + 12)

    timings = [timed(entity) for entity in ["NVDA", "MSFT", "AAPL", "NFLX", "AMZN"][: rounds + 1]]
    slow, fast = map(min, zip(*timings[1:], strict=True))
    return Timing(slow, fast, fast * share_in_products(cad.model, lambda: cad.probe("INTC", dates)))


def weight_floor(model) -> float:
    """Seconds to read the weights of one step, at the speed of a large copy on this device."""
    weights = sum(parameter.nbytes for parameter in model.parameters())
    block = torch.zeros(min(weights, 1 << 30), dtype=torch.uint8, device=model.device)
    target = torch.empty_like(block)
    copy = min(seconds(lambda: int(target.copy_(block)[-1])) for _ in range(5))
    unread = model.get_input_embeddings().weight.nbytes
    return (weights - unread) * copy / (2 * block.nbytes)


def made_up_tokenizer(size: int) -> PreTrainedTokenizerFast:
    """Every byte, the probe's labels, and made-up words of one token each."""
    spellings = itertools.product(string.ascii_lowercase, repeat=4)
    words = ("\u0120" + "".join(letters) for letters in spellings)  # a space, to a byte-level model
    bytes_ = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = list(dict.fromkeys([*bytes_, "up", "down", *itertools.islice(words, size - 259)]))
    vocabulary = {token: number for number, token in enumerate(tokens)}
    backend = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")


def random_model() -> tuple:
    """Qwen2.5-7B's shape built on the GPU, or a miniature of it without one, and a tokenizer."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    config = Qwen2Config(**(QWEN_7B if device.type == "cuda" else MINIATURE))
    torch.manual_seed(0)
    with device:
        model = AutoModelForCausalLM.from_config(config, dtype=default_dtype(device, None))
    return model.eval(), made_up_tokenizer(config.vocab_size)


def endless(model, tokenizer) -> FinCAD:
    """With no end token, both sides write exactly as many tokens as asked."""
    model.generation_config.eos_token_id = tokenizer.eos_token = None
    return FinCAD(model, tokenizer)


def report(name: str, timing: Timing) -> None:
    slow, fast, floor = timing
    row = f"{name:<24}{slow * 1e3:>9.1f} ms{fast * 1e3:>9.1f} ms{slow / fast:>7.1f}x"
    print(row + (f"{floor * 1e3:>9.1f} ms{slow / floor:>9.1f}x" if floor else ""), flush=True)


def cpu_rows(rounds: int) -> None:
    model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    method = "one thread, CPU time" if ONE_CORE else f"{torch.get_num_threads()} threads"
    print(f"{SMALL} in fp32 on a CPU with {torch.backends.cpu.get_cpu_capability()}, {method}")
    print(f"{HEADINGS}{'floor':>12}{'at floor':>10}")
    report("decision, 16 at once", decisions(endless(model, tokenizer), 16, 30, rounds, floor=True))
    for days in (16, 252):
        report(f"probe, {days} at once", probes(endless(model, tokenizer), days, rounds))


def gpu_rows(rounds: int) -> None:
    cad = endless(*random_model())
    if torch.cuda.is_available():
        rows, new_tokens = 32, 48
        print(f"The 7B shape with random weights, {cad.dtype}, {torch.cuda.get_device_name()}")
    else:
        rows, new_tokens, rounds = 4, 8, 1
        print("CPU FORM: there is no GPU, so a miniature model runs the same code.")
        print("The GPU rows are not measured: these figures only show that the code runs.")
    print(HEADINGS)
    report(f"decision, {rows} at once", decisions(cad, rows, new_tokens, rounds))
    single = decisions(cad, 1, new_tokens, rounds)
    report("decision, one stream", single)
    floor = weight_floor(cad.model) * new_tokens
    times = single.fincad / floor
    print(f"one stream takes {times:.1f} times the {floor * 1e3:.1f} ms of reading the weights")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--rounds", type=int, choices=range(1, 5), default=3)
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", FinCADWarning)
    warnings.simplefilter("always", FallbackWarning)  # The figures are then of a slower path.
    logging.disable_progress_bar()
    (cpu_rows if options.case == "cpu" else gpu_rows)(options.rounds)


if __name__ == "__main__":
    main()
