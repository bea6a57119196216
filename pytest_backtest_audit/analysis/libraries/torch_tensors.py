"""PyTorch: tensors are arrays, a batch stands for its dataset, and a backward pass is a fit."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.merging import without_marks
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.libraries.table import Call, function, method
from pytest_backtest_audit.analysis.operations import learning, tables
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Data,
    External,
    Instance,
    Items,
    Mapping,
    Slice,
    Stream,
    Value,
    changed,
    constant,
    facts_of,
    members_of,
    own_facts,
    unknown,
)

_AS_IN_NUMPY = (
    "mean std var median sum prod min max amin amax quantile nanmean nanmedian nansum cumsum"
    " cumprod diff roll where sign abs log log1p exp stack vstack hstack column_stack squeeze"
    " nan_to_num clip zeros_like ones_like argmax"
)
_RENAMED = {
    **dict.fromkeys(("as_tensor", "Tensor", "LongTensor", "DoubleTensor", "unsqueeze"), "asarray"),
    **dict.fromkeys(("cat", "concat"), "concatenate"),
    "clamp": "clip",
    "randperm": "random.permutation",
}
_KEYWORDS = {"dim": "axis", "dims": "axis", "shifts": "shift"}
_SAMPLES, _LEARNT, _FORWARD, _LESSON = "samples", "what it learnt", "forward pass", "lesson"


@function("torch", f"{_AS_IN_NUMPY} {' '.join(_RENAMED)}")
@method("clamp")
def _as_numpy(call: Call) -> Value:
    kwargs = {_KEYWORDS.get(name, name): value for name, value in call.kwargs.items()}
    return call.run.call(External(f"numpy.{_RENAMED.get(call.name, call.name)}"), call.args, kwargs)


@method("cuda double long half type permute requires_grad_")
def _same(call: Call) -> Value | None:
    return call.data if "torch" in call.run.ledger.libraries else None


def _dataset(samples: Value) -> Data:
    whole = own_facts(next(iter(members_of(samples)), None))
    dataset = Data(Facts(rows=whole.rows, roots=whole.roots))
    dataset.maker, dataset.members[_SAMPLES] = "torch.Dataset", samples
    return dataset


def _each(samples: Value, change: Callable[[Value], Value]) -> Value:
    return (
        Items(map(change, members_of(samples))) if isinstance(samples, Items) else change(samples)
    )


def _samples(run: Run, dataset: Value | None) -> Value:
    """All of a dataset's samples at once: an array for each part of a sample."""
    if not isinstance(dataset, Instance) or not dataset.cls.find("__len__"):
        return (isinstance(dataset, Data) and dataset.members.get(_SAMPLES)) or dataset or NONE
    places = run.call(External("builtins.range"), [run.call_method(dataset, "__len__", [], {})])

    def stacked(part: Callable[[Value], Value]) -> Value:
        listed = run.collect(places, lambda place: part(run.item(dataset, place)))
        # A sample may seed its own noise, which tries no variant of the strategy.
        plain = changed(listed, lambda facts: without_marks(facts, Taint.SEED, Taint.VARIANT))
        return run.call(External("numpy.array"), [plain])

    def keyed(key: Hashable, sample: Value) -> Value:
        return _parts(sample).get(key, NONE)

    typical = element(run.collect(places, partial(run.item, dataset)))
    parts = {key: stacked(partial(keyed, key)) for key in _parts(typical)}
    if isinstance(typical, Mapping):
        return Mapping(parts)
    return Items(parts.values()) if parts else stacked(lambda sample: sample)


def _parts(sample: Value) -> dict[Hashable, Value]:
    if isinstance(sample, Items):
        return dict(enumerate(members_of(sample)))
    return sample.named if isinstance(sample, Mapping) else {}


@function("torch", "TensorDataset")
def _tensors(call: Call) -> Value:
    return _dataset(Items(call.args))


@function("torch", "DataLoader")
def _loader(call: Call) -> Value:
    """Shuffling batches moves no row from one dataset to another."""
    samples = _samples(call.run, call.arg(0, "dataset"))
    if (sampler := call.arg(None, "sampler")) is not None:
        samples = _some(call.run, samples, sampler)
    return Stream(lambda _: samples)


def _some(run: Run, samples: Value, places: Value) -> Value:
    if isinstance(places, Stream) and places.first is not None and places.stop is not None:
        places = Slice(*(Data(Facts(number=n)) for n in (places.first, places.stop)))
    elif facts_of(places).rows is None:
        places = Items([unknown()], more=True)
    return _each(samples, lambda part: run.item(tables.as_data(part), places))


@function("torch", "Subset")
def _subset(call: Call) -> Value:
    samples = _samples(call.run, call.arg(0, "dataset"))
    return _dataset(_some(call.run, samples, call.arg(1, "indices") or NONE))


@function("torch", "SubsetRandomSampler")
def _sampler(call: Call) -> Value | None:
    return call.arg(0, "indices")


@function("torch", "random_split")
def _random_split(call: Call) -> Value:
    run, samples = call.run, _samples(call.run, call.arg(0, "dataset"))
    split, count = tables.shuffled(run), max(len(members_of(call.arg(1, "lengths"))), 2)
    share = constant(next(iter(members_of(call.arg(1, "lengths"))), None))
    cut = partial(tables.part, run, split=split, share=share if type(share) is float else 0.75)
    return Items(_dataset(changed(samples, partial(cut, side=min(n, 1)))) for n in range(count))


@function("torch", first=True)
def _layer(call: Call) -> Value | None:
    if call.name.endswith("_loss") or "cross_entropy" in call.name:
        return _loss(call, call.arg(1, "target"))
    return call.made(NOTHING) if ".nn." in call.path and call.name[0].isupper() else None


def _loss(call: Call, target: Value | None) -> Value:
    run = call.run
    if target is not None and (forward := run.engine_settings.get(_FORWARD)):
        run.engine_settings[_LESSON] = Items([*members_of(forward), target])
    return unknown(name="loss")


@method("to cuda cpu float double train eval", of="torch")
def _moved(call: Call) -> Value:
    call.run.ledger.trains |= call.name == "train"
    return call.args[0]


@method("__call__", of="torch")
def _forward(call: Call) -> Value | None:
    """A network's own arithmetic is not followed: it is a model like any other."""
    run, network, features = call.run, call.args[0], call.arg(1, "x", "input")
    if isinstance(network, Data) and network.maker.endswith("Loss"):
        return _loss(call, call.arg(2, "target"))
    if features is None or not isinstance(network, (Data, Instance)):
        return None
    run.engine_settings[_FORWARD] = Items([network, features])
    learnt = facts_of(_memory(network).get(_LEARNT))
    if not learnt.marked(Taint.FITTED) or facts_of(features).is_setting:
        return None
    return Data(learning.predict(run, learnt, facts_of(features)))


def _memory(network: Data | Instance) -> dict[Hashable, Value]:
    return network.members if isinstance(network, Data) else network.slots


@method("backward")
def _backward(call: Call) -> Value:
    run = call.run
    run.ledger.trains = True
    if lesson := members_of(run.engine_settings.pop(_LESSON, None)):
        network, features, label = lesson[0], facts_of(lesson[1]), facts_of(lesson[2])
        whole = all(f.rows and not f.rows.moving and not f.is_setting for f in (features, label))
        if whole and isinstance(network, (Data, Instance)):
            learnt = learning.fit_model(run, features, label)._replace(rows=None)
            run.heap.write(_memory(network), _LEARNT, Data(learnt))
    return NONE
