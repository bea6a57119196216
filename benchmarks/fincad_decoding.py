"""FinCAD against the procedure of the paper's authors, at equal prompts and output lengths.

python benchmarks/fincad_decoding.py              # SmolLM2-135M
python benchmarks/fincad_decoding.py --case 7b    # a 7B-shaped model with random weights
"""

import argparse
import datetime
import random
import time
import warnings
from collections.abc import Callable

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config
from transformers.utils import logging

from fincad import SEED_INSTRUCTION, FinCAD, FinCADWarning
from fincad.engine.text import Codec
from fincad.prompts import probe_text

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, SHARED, PRIOR = 600, 250, 200
STRENGTH = 1.0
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


class Workload:
    """Prompts of exact lengths. Each call shares nothing with those before it."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._random = random.Random(0)
        texts = (codec.decode([token]) for token in range(1000, 20000))
        self._words = [text for text in texts if text[0] == " " and text[1:].isalpha()]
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


def decisions(cad: FinCAD, rows: int, new_tokens: int, rounds: int) -> tuple[float, float]:
    """Seconds a decision, for the baseline and for FinCAD: the best of the rounds."""
    codec = Codec(cad.tokenizer, cad.model.generation_config)
    workload = Workload(codec)

    def baseline() -> float:
        (context,), (prior,) = workload.texts(1)
        prompts = codec.message(context), codec.message(prior)
        assert tuple(map(len, prompts)) == (CONTEXT, PRIOR)
        return seconds(lambda: baseline_decision(cad.model, *prompts, new_tokens))

    def batched(new_tokens: int) -> float:
        contexts, priors = workload.texts(rows)

        def work() -> None:
            replies = cad.generate(
                contexts, prior=priors, strength=STRENGTH, max_new_tokens=new_tokens
            )
            assert all(len(reply.tokens) == new_tokens for reply in replies)

        return seconds(work) / rows

    baseline(), batched(2)  # warm-up
    timings = [(baseline(), batched(new_tokens)) for _ in range(rounds)]
    return min(slow for slow, _ in timings), min(fast for _, fast in timings)


def probes(cad: FinCAD, days: int, rounds: int) -> tuple[float, float]:
    """Seconds a probe over consecutive weekdays. FinCAD also pays for the twelve calibrations."""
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
    return min(slow for slow, _ in timings[1:]), min(fast for _, fast in timings[1:])


def weight_floor(model) -> float:
    """Seconds to read the weights of one step, at the speed of a large copy on this device."""
    block = torch.empty(1 << 29, dtype=torch.uint8, device=model.device)
    target = torch.empty_like(block)
    copy = min(seconds(lambda: int(target.copy_(block)[-1])) for _ in range(5))
    weights = sum(parameter.nbytes for parameter in model.parameters())
    unread = model.get_input_embeddings().weight.nbytes
    return (weights - unread) * copy / (2 * block.nbytes)


def report(name: str, timings: tuple[float, float]) -> None:
    slow, fast = timings
    print(f"{name:<26}{slow * 1e3:>10.1f} ms{fast * 1e3:>10.1f} ms{slow / fast:>8.1f}x")


def build(options: argparse.Namespace) -> FinCAD:
    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    on_gpu = options.device != "cpu"
    dtype = torch.bfloat16 if on_gpu or options.case == "7b" else torch.float32
    if options.case == "7b":
        config = Qwen2Config(  # the shape of Qwen2.5-7B
            vocab_size=152064,
            hidden_size=3584,
            intermediate_size=18944,
            num_hidden_layers=options.layers,
            num_attention_heads=28,
            num_key_value_heads=4,
        )
        with torch.device(options.device):
            model = AutoModelForCausalLM.from_config(config, dtype=dtype)
    else:
        model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype).to(options.device)
    # With no end token, both sides write exactly as many tokens as asked.
    model.generation_config.eos_token_id = tokenizer.eos_token = None
    return FinCAD(model, tokenizer, cuda_graphs=on_gpu and not options.no_graphs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", choices=["135m", "7b"], default="135m")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, choices=range(1, 5), default=2)
    parser.add_argument("--rows", type=int, help="default: 16, or 32 for the 7B shape")
    parser.add_argument("--layers", type=int, default=28, help="of the 7B shape")
    parser.add_argument("--no-graphs", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FinCADWarning)
    logging.disable_progress_bar()
    cad = build(options)
    rows, new_tokens = (32, 48) if options.case == "7b" else (16, 30)
    rows = options.rows or rows
    method = "one thread, CPU time" if ONE_CORE else f"{torch.get_num_threads()} threads"
    print(f"{options.case} on {options.device}, {cad.model.dtype}, {method}")
    print(f"{'time for one':<26}{'baseline':>13}{'FinCAD':>13}{'ratio':>9}")
    report(f"decision, {rows} at once", decisions(cad, rows, new_tokens, options.rounds))
    report(f"probe, {rows} at once", probes(cad, rows, options.rounds))
    if options.case == "135m" or options.device != "cpu":
        report("probe, 252 at once", probes(FinCAD(cad.model, cad.tokenizer), 252, options.rounds))
    if options.case == "7b":
        single = decisions(cad, 1, new_tokens, options.rounds)
        report("decision, single stream", single)
        floor = weight_floor(cad.model) * new_tokens
        print(f"single stream: {single[1] / floor:.1f} times the floor of {floor * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
