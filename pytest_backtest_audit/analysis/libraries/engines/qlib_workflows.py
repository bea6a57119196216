"""qlib: a handler computes features and a label, and a dataset cuts them into segments.

Its strategies trade each score one bar later, so they need no lag.
"""

from __future__ import annotations

from functools import partial

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import END, ZERO
from pytest_backtest_audit.analysis.domains.merging import blend_all, informed, with_marks
from pytest_backtest_audit.analysis.domains.rows import MONTH, Rows, common_rows, unknown_rows
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.engines.qlib_expressions import evaluate
from pytest_backtest_audit.analysis.libraries.table import Call, function, method
from pytest_backtest_audit.analysis.operations import dates, fates, learning, timing
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import costs, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Const,
    Data,
    External,
    Instance,
    Items,
    Mapping,
    Parent,
    Value,
    facts_of,
    is_none,
    members_of,
    text_of,
)

_FITTED = ("ZScoreNorm", "RobustZScoreNorm", "MinMaxNorm")
# The names of each class's leading arguments.
_HANDLER = "instruments start_time end_time"
_PARAMETERS = {
    "DatasetH": "handler segments",
    "QlibDataLoader": "config",
    "DataHandler": f"{_HANDLER} data_loader",
    "DataHandlerLP": f"{_HANDLER} data_loader infer_processors learn_processors",
    "SignalRecord": "model dataset",
    "PortAnaRecord": "recorder config",
    **dict.fromkeys(_FITTED, "fit_start_time fit_end_time"),
}
_DEFAULT_LABEL = "Ref($close, -2) / Ref($close, -1) - 1"
_SCORES = "qlib scores"


def _get(owner: Value | None, name: str) -> Value | None:
    """A setting of an object, or of the dict that describes one."""
    if isinstance(owner, Mapping):
        return owner.slots.get(name) or _get(owner.slots.get("kwargs"), name)
    if isinstance(owner, Instance):
        return owner.slots.get(name)
    return owner.members.get(name) if isinstance(owner, Data) else None


def _class_of(value: Value | None) -> str:
    if isinstance(value, Instance):
        return " ".join(value.cls.library_bases).rpartition(".")[2]
    name = value.maker if isinstance(value, Data) else text_of(_get(value, "class") or value)
    return name.rpartition(".")[2]


def _settings(call: Call, name: str, args: list[Value]) -> dict[str, Value]:
    return dict(zip(_PARAMETERS.get(name, "").split(), args, strict=False)) | call.kwargs


@function("qlib")
def _construct(call: Call) -> Value | None:
    if not call.name[0].isupper():
        return None
    made = call.made(NOTHING)
    made.members.update(_settings(call, call.name, call.args).items())
    return made


@method("__init__", of="qlib")
def _inherit(call: Call) -> Value:
    if isinstance(parent := call.args[0], Parent):
        for name, value in _settings(call, _class_of(parent.instance), call.args[1:]).items():
            call.run.heap.write(parent.instance.slots, name, value)
    return NONE


def _built(run: Run, config: Value | None) -> Value:
    """The object that a dict with a `class`, a `module_path` and `kwargs` describes."""
    if not isinstance(config, Mapping) or "class" not in config.slots:
        return config or NONE
    cls, given = config.slots["class"], config.slots.get("kwargs")
    if name := text_of(cls):
        module, _, name = f"{text_of(config.slots.get('module_path'))}.{name}".rpartition(".")
        module = module.strip(".").removesuffix(".py").replace("/", ".") or "qlib"
        cls = run.attribute(run.module(module), name)
    if not isinstance(cls, (Class, External)):
        return config
    named = given.named.items() if isinstance(given, Mapping) else ()
    return run.call(cls, [], {str(key): value for key, value in named})


@function("qlib", "init_instance_by_config")
def _from_config(call: Call) -> Value:
    return _built(call.run, call.arg(0, "config"))


def _rows(first: Value | None, last: Value | None) -> Rows:
    if not all(is_none(day) or dates.literal(day) for day in (first, last)):
        return unknown_rows()
    start, end = dates.span(first), dates.span(last)
    return Rows(start[0] if start else ZERO, end[1] if end else END)


def _bars(run: Run) -> Data:
    """All of a program's formulas read one store of prices."""
    bars = run.engine_settings.setdefault("qlib bars", new_input("bars", loaded=True))
    assert isinstance(bars, Data)
    note_time_axis(bars.facts)
    return bars


@function("qlib", "features")
def _features(call: Call) -> Value:
    run, formulas = call.run, members_of(call.arg(1, "fields"))
    bars = _bars(run).facts
    table = Data(NOTHING._replace(rows=bars.rows, roots=bars.roots))
    table.slots.update({text_of(f) or f: evaluate(run, f, _bars(run)) for f in formulas})
    rows = _rows(call.arg(2, "start_time"), call.arg(3, "end_time"))
    known = formulas and all(map(text_of, formulas))
    return table.map(partial(timing.take, run, rows=rows)) if known else new_input(rows=rows)


def _group(run: Run, handler: Value, group: str) -> Facts:
    """All the formulas of the `feature` or the `label` group, taken together."""
    loader = _built(run, _get(handler, "data_loader"))
    config = _get(loader, "config")
    given = _get(config, group) or _get(handler, group)
    if given is None and isinstance(handler, Instance):
        given = common.callback(run, handler, f"get_{group}_config")
    if given is None and group == "feature" and isinstance(config, Items):
        given = config
    if given is None and group == "label" and _class_of(handler).startswith("Alpha"):
        given = Const(_DEFAULT_LABEL)
    formulas = members_of(given)
    if formulas and isinstance(formulas[0], Items):
        formulas = members_of(formulas[0])  # the second list holds their names
    return blend_all([evaluate(run, formula, _bars(run)) for formula in formulas or [NONE]])


def _segment(dataset: Value, segment: Value) -> Rows:
    bounds = members_of(_get(_get(dataset, "segments"), text_of(segment)) or segment)
    return _rows(*bounds) if len(bounds) == 2 else unknown_rows()


def _last_day(dataset: Value, segment: str) -> Value:
    return (NONE, *members_of(_get(_get(dataset, "segments"), segment)))[-1]


def _scaled(run: Run, handler: Value, features: Facts, test: Rows) -> Facts:
    """A scaler's fit range may take in the validation rows, but none of the test's."""
    processors = _get(handler, "infer_processors")
    if processors is None and _class_of(handler).startswith("Alpha360"):
        processors = Const("ZScoreNorm")
    for processor in (*members_of(processors), *members_of(_get(handler, "shared_processors"))):
        # The bundled handlers overwrite the range in a processor's dict with their own.
        owner = processor if isinstance(processor, Data) else handler
        owner = owner if _get(owner, "fit_end_time") else processor
        last = _get(owner, "fit_end_time")
        rows = _rows(_get(owner, "fit_start_time"), last)
        if last and _class_of(processor) in _FITTED and (rows.stop - test.first - MONTH).sign == 1:
            with run.at(last):
                fit = learning.fit_transformer(run, _bars(run).facts._replace(rows=rows))
            features = with_marks(features, *fit.marks)
    return features


def _prepared(run: Run, dataset: Value, segment: Value) -> tuple[Facts, Facts]:
    """The features and the label of one segment."""
    handler = _built(run, _get(dataset, "handler"))
    features, label = (_group(run, handler, group) for group in ("feature", "label"))
    fates.learnt(run, label)
    features = _scaled(run, handler, features, _segment(dataset, Const("test")))
    rows = _segment(dataset, segment)
    with run.at(_last_day(dataset, text_of(segment))):
        rows = rows._replace(cut=run.step("path: the segment ends here"))
    return features._replace(rows=rows), label._replace(rows=rows)


def _picked_by_label(run: Run, dataset: Value, label: Facts) -> Facts:
    """The learning view may drop rows for what their labels turned out to be."""
    handler = _built(run, _get(dataset, "handler"))
    for processor in members_of(_get(handler, "learn_processors")):
        if isinstance(own := _built(run, processor), Instance):
            kept = run.call(own, [Data(_bars(run).facts, {"label": label})])
            if isinstance(kept, Data) and kept.facts.gate is not None:
                here = run.step("path: the learning view has only the rows that were kept")
                reach = [r._replace(trail=(*r.trail, here)) for r in kept.facts.gate.reach]
                return Facts(reach=tuple(reach))
    return NOTHING


@method("prepare", of="qlib")
def _prepare(call: Call) -> Value:
    run, dataset, asked = call.run, call.args[0], call.arg(1, "segments") or NONE
    groups = [text_of(group) for group in members_of(call.arg(2, "col_set"))]
    key = call.arg(3, "data_key")
    learning_view = text_of(key) == "learn" or getattr(key, "path", "").endswith("DK_L")

    def table(segment: Value) -> Data:
        features, label = _prepared(run, dataset, segment)
        if learning_view and text_of(segment) == "test":
            features = informed(features, _picked_by_label(run, dataset, label))
        if groups in (["feature"], ["label"]):
            return Data(features if groups == ["feature"] else label)
        return Data(features, {"feature": features, "label": label})

    several = isinstance(asked, Items) and not any(map(dates.literal, members_of(asked)))
    return Items(map(table, members_of(asked))) if several else table(asked)


def _is_dataset(value: Value | None) -> bool:
    return not isinstance(value, Mapping) and _get(value, "segments") is not None


def _fit(run: Run, model: Value, dataset: Value) -> Facts:
    features, label = _prepared(run, dataset, Const("train"))
    with run.at(_last_day(dataset, "train")):
        learnt = learning.fit_model(run, features, label)
    if _get(_get(dataset, "segments"), "valid") and "Linear" not in _class_of(model):
        watched = _prepared(run, dataset, Const("valid"))[0]
        with run.at(_last_day(dataset, "valid")):
            stop = learning.chosen_on(run, watched, "origin: these rows decide when training stops")
        learnt = with_marks(learnt, stop)
    run.set_attribute(model, "learnt", Data(learnt._replace(rows=None)))
    return learnt


def _score(run: Run, learnt: Facts, dataset: Value, segment: Value | None = None) -> Value:
    features = _prepared(run, dataset, segment or Const("test"))[0]
    run.engine_settings[_SCORES] = scores = Data(learning.predict(run, learnt, features))
    return scores


@method("fit predict", of="qlib")
def _model(call: Call) -> Value | None:
    run, model, dataset = call.run, call.args[0], call.arg(1, "dataset")
    if dataset is None or not _is_dataset(dataset):
        return None
    if call.name == "predict":
        return _score(run, facts_of(_get(model, "learnt")), dataset, call.arg(2, "segment"))
    _fit(run, model, dataset)
    return model


def _trade(run: Run, strategy: Value | None, period: Value | None) -> Value:
    signal = _get(strategy, "signal")
    pair = members_of(signal) if signal else (_get(strategy, "model"), _get(strategy, "dataset"))
    if len(pair) == 2 and pair[1] is not None and _is_dataset(pair[1]):
        signal = _score(run, facts_of(_get(pair[0], "learnt")), pair[1])
    scores = facts_of(signal if isinstance(signal, Data) else run.engine_settings.get(_SCORES))
    rows = common_rows(scores.rows, _rows(_get(period, "start_time"), _get(period, "end_time")))
    scores = scores._replace(rows=rows)
    trades.order(run, scores, "decision: the strategy trades these scores")
    exchange = _get(period, "exchange_kwargs")
    if _get(exchange, "open_cost") and _get(exchange, "close_cost"):  # their defaults are not zero
        for name in ("open_cost", "close_cost", "impact_cost"):
            costs.engine_setting(run, _get(exchange, name))
    return common.result_of(run, common.simulate(run, scores, scores))


@function("qlib", "backtest backtest_daily")
def _backtest(call: Call) -> Value:
    given = dict(zip(("start_time", "end_time", "strategy"), call.args, strict=False)) | call.kwargs
    return _trade(call.run, given.get("strategy"), Mapping(dict(given.items())))


def _record(run: Run, record: Value) -> None:
    model, dataset, config = (_get(record, name) for name in ("model", "dataset", "config"))
    if _class_of(record).endswith("PortAnaRecord"):
        _trade(run, _get(config, "strategy"), _get(config, "backtest"))
    elif dataset is not None and _is_dataset(dataset):
        _score(run, facts_of(_get(model, "learnt")), dataset)


@method("generate", of="qlib")
def _generate(call: Call) -> Value:
    _record(call.run, call.args[0])
    return NONE


@function("qlib", "task_train")
def _task(call: Call) -> Value:
    run, task = call.run, call.arg(0, "task_config")
    if _is_dataset(dataset := _built(run, _get(task, "dataset"))):
        _score(run, _fit(run, _built(run, _get(task, "model")), dataset), dataset)
        for record in members_of(_get(task, "record")):
            _record(run, record)
    return new_input()
