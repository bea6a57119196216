"""scikit-learn, and the libraries that follow its interface."""

from __future__ import annotations

from functools import partial

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import derived, informed, only_marks, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Rows, Split
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import learning, tables, timing
from pytest_backtest_audit.analysis.operations.inputs import use
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Const,
    Data,
    Items,
    Stream,
    Value,
    constant,
    facts_of,
    is_none,
    members_of,
    number_of,
    text_of,
)

_LEARNERS = "sklearn lightgbm xgboost catboost hmmlearn keras tensorflow imblearn skfolio"
_STATELESS = ("Normalizer", "Polynomial", "Encoder", "FunctionTransformer", "Binarizer")
_SELECTORS = ("Select", "RFE", "Boruta")
_UNSUPERVISED = ("Scaler", "PCA", "Imputer", "Transformer", "KMeans", "Mixture", "HMM", "ICA")
_SHUFFLERS = ("ShuffleSplit", "Repeated", "LeaveOneOut")


def _class_name(model: Value | None) -> str:
    return model.maker.rpartition(".")[2] if isinstance(model, Data) else ""


def _is(model: Value | None, parts: tuple[str, ...]) -> bool:
    return any(part in _class_name(model) for part in parts)


@function(_LEARNERS)
def _construct(call: Call) -> Value:
    if call.name[0].islower() and call.name not in ("make_pipeline", "early_stopping"):
        inputs = call.inputs()
        is_metric = "metrics" in call.path and inputs.marked(Taint.FITTED)
        return Data(
            learning.evaluate(call.run, derived(inputs, Kind.FORECAST))
            if is_metric
            else derived(inputs)
        )
    model = call.made(only_marks(call.inputs(), Taint.CHOICE))
    model.members["where"] = Const(None, call.run.step("origin: rows are dealt out at random"))
    return model


@function("sklearn", "clone")
@method("set_params")
def _clone(call: Call) -> Value:
    original = call.data
    copy = Data(only_marks(call.inputs(), Taint.CHOICE))
    copy.maker, copy.members = original.maker, original.members
    if call.path:
        return copy
    call.run.heap.write(original.slots, REST, informed(original.facts, copy.facts))
    return original


@function("lightgbm xgboost catboost", "Dataset DMatrix Pool")
def _dataset(call: Call) -> Value:
    dataset = call.made(facts_of(call.arg(0, "data")))
    dataset.members["label"] = call.arg(1, "label") or NONE
    return dataset


def _stopping_rows(call: Call, model: Data) -> Facts | None:
    """The rows that decide when training stops."""
    options = dict([*model.members.items(), *call.kwargs.items()])
    stops = any("early_stopping" in str(name) and not is_none(v) for name, v in options.items())
    callbacks = members_of(call.kwargs.get("callbacks"))
    stops |= any(_is(c, ("early_stopping", "EarlyStopping", "ModelCheckpoint")) for c in callbacks)
    watched = call.arg(None, "eval_set", "valid_sets", "evals", "validation_data")
    if not stops or watched is None:
        return None
    last = members_of(watched)[-1:] if isinstance(watched, Items) else (watched,)
    return facts_of(next(iter(members_of(last[0])), None)) if last else None


def _trained(call: Call, model: Data, x: Value | None, y: Value | None) -> Facts:
    run, features, label = call.run, facts_of(x), facts_of(y)
    if _is(model, _STATELESS) or text_of(model.members.get("strategy")) == "constant":
        return NOTHING
    if isinstance(x, Data) and x.maker == tables.TRANSPOSED:
        return NOTHING
    if _is(model, _SELECTORS):
        return Facts(
            marks=(learning.chosen_on(run, features, "origin: features are picked on these rows"),)
        )
    if is_none(y) or _is(model, _UNSUPERVISED):
        if "Search" in _class_name(model):
            return Facts(marks=(learning.chosen_on(run, features, "origin: tuned on these rows"),))
        return learning.fit_transformer(run, features)
    regression = _class_name(model) == "LinearRegression" and timing.lead(label) is None
    learnt = learning.fit_model(run, features, label, trades_on_it=not regression)
    if isinstance(x, Data) and x.facts.trait is not Trait.SOME_COLUMNS:
        learning.note_outcomes(run, list(x.columns.values()), label)
    if "Search" in _class_name(model):
        learnt = with_marks(
            learnt, learning.chosen_on(run, features, "origin: tuned on these rows")
        )
    if (watched := _stopping_rows(call, model)) is not None:
        label_text = "origin: these rows decide when training stops"
        learnt = with_marks(learnt, learning.chosen_on(run, watched, label_text))
    return learnt


@method("fit partial_fit")
def _fit(call: Call) -> Value | None:
    model, x = call.data, call.arg(1, "X", "x")
    if x is None:
        return None
    call.run.ledger.trains |= not _is(model, _UNSUPERVISED + _STATELESS)
    learning.remember(call.run, model, _trained(call, model, x, call.arg(2, "y")))
    return model


@function("lightgbm xgboost", "train")
def _train(call: Call) -> Value:
    dataset = tables.as_data(call.arg(1, "train_set", "dtrain"))
    model = call.made(NOTHING)
    model.slots[REST] = _trained(call, model, dataset, dataset.members.get("label"))
    return model


def _transformed(call: Call, learnt: Facts) -> Data:
    data = tables.as_data(call.arg(1, "X"))
    if _is(call.data, ("Scaler", "Imputer")) or not call.data.maker:
        return data.map(lambda facts: learning.transform(facts, learnt))
    return Data(informed(derived(facts_of(data)), learnt))


@method("fit_transform fit_predict")
def _fit_transform(call: Call) -> Value:
    model = call.data
    y = call.arg(2, "y") if _is(model, _SELECTORS) else None
    learning.remember(call.run, model, _trained(call, model, call.arg(1, "X"), y))
    scaled = _transformed(call, model.facts)
    if _is(model, ("Scaler",)):
        own = scaled.facts._replace(reach=(), marks=model.facts.marks)
        call.run.ledger.scalings.append((own, call.run.step("decision: and scaled by it")))
    return scaled


@method("train backward", of=ANY)
def _training_step(call: Call) -> None:
    call.run.ledger.trains = True


@method("transform", first=True)
def _transform(call: Call) -> Value | None:
    applies = call.data.facts.grouping is None and isinstance(call.arg(1, "X"), (Data, Items))
    return _transformed(call, call.data.facts) if applies else None


@method("inverse_transform")
def _inverse(call: Call) -> Value | None:
    return call.arg(1)


@function("sklearn", "scale minmax_scale robust_scale maxabs_scale quantile_transform")
@function("scipy", "zscore winsorize boxcox")
def _scale(call: Call) -> Value:
    given_exponent = call.name == "boxcox" and not is_none(call.arg(1, "lmbda"))
    if given_exponent or call.option(None, "axis", default=0) != 0:
        return Data(derived(facts_of(call.data)))
    learnt = learning.fit_transformer(call.run, facts_of(call.data))
    return call.data.map(
        lambda facts: learning.transform(facts, learnt)._replace(grouping=facts.grouping)
    )


@method("predict predict_proba decision_function predict_classes")
def _predict(call: Call) -> Value | None:
    model, x = call.data, call.arg(1, "X", "x")
    if x is None:
        return None
    if isinstance(x, Data) and x.facts.reach and not model.facts.marked(Taint.FITTED):
        # A model that we cannot see may be given the whole table, and pick its own columns.
        x = tables.without_columns(x, None)
    forecast = learning.predict(call.run, model.facts, facts_of(x))
    if "HMM" in _class_name(model):
        label = "origin: each state is decoded from the whole sequence, later rows too"
        forecast = timing.hindsight(call.run, forecast, Taint.SMOOTHED, label)
    return Data(forecast)


@method("score evaluate")
def _score(call: Call) -> Value | None:
    if call.arg(2, "y") is None or not call.data.facts.marked(Taint.FITTED):
        return None
    forecast = learning.predict(call.run, call.data.facts, facts_of(call.arg(1, "X", "x")))
    return Data(learning.evaluate(call.run, forecast))


@method(ANY, of=_LEARNERS)
def _configuration(call: Call) -> Value:
    return Data(only_marks(call.data.facts, Taint.CHOICE, Taint.FITTED, Taint.STATISTIC))


@function("sklearn", "train_test_split")
def _train_test_split(call: Call) -> Value:
    shuffled = call.option(None, "shuffle", default=True) is True
    split = tables.shuffled(call.run) if shuffled else Split(call.run.step("path: split here"))
    share = call.option(None, "test_size", default=0.25)
    share = share if isinstance(share, float) else 0.25
    parts: list[Value] = []
    for value in call.args:
        data = tables.as_data(value)
        if isinstance(value, Items):
            data = data.map(partial(tables.windows_as_rows, call.run))
        use(data.facts)
        for side in (0, 1):
            cut = partial(tables.part, call.run, split=split, share=1 - share, side=side)
            parts.append(data.map(cut))
    return Items(parts)


def _folds(run: Run, splitter: Value | None, of: Facts) -> tuple[Rows, Rows] | None:
    """A typical fold's training and test rows, if the splitter is one that we know."""
    name = _class_name(splitter)
    default = (
        splitter is None
        or is_none(splitter)
        or (number_of(splitter) is not None and not facts_of(splitter).raw)
    )
    if of.rows is None or not (default or name.endswith(("Fold", "Split", "Out"))):
        return None
    if not default and not (isinstance(splitter, Data) and splitter.maker.startswith("sklearn")):
        return None
    options = splitter.members if isinstance(splitter, Data) else {}
    shuffled = constant(options.get("shuffle")) is True or _is(splitter, _SHUFFLERS)
    where = options.get("where")
    step = (where.step if isinstance(where, Const) else None) or run.step("")
    if not shuffled:
        step = step._replace(label="path: split here")
    panel = any(root.panel for root in of.roots) and of.kind is not Kind.DATE
    split = Split(step, shuffled, counts_rows=panel)
    cut = Linear.fresh("t", Role.CLOCK)
    gap = number_of(options["gap"]) if "gap" in options else Linear(0)
    if gap is None or "Group" in name:
        gap = Linear.fresh("gap", Role.UNKNOWN)
    test = Rows(cut + gap, cut + gap + Linear.fresh("fold"), True, split)
    return Rows(of.rows.first, cut, True, split), test


@method("split", of="sklearn")
def _split(call: Call) -> Value | None:
    of = facts_of(call.arg(1, "X"))
    folds = _folds(call.run, call.args[0], of)
    if folds is None:
        return None
    pair = Items([Data(Facts(Kind.INDEX, rows=rows, number=THIS_ROW)) for rows in folds])
    return Stream(lambda _: pair)


@function("sklearn", "cross_val_score cross_validate cross_val_predict")
def _cross_validate(call: Call) -> Value:
    features, label = facts_of(call.arg(1, "X")), facts_of(call.arg(2, "y"))
    folds = _folds(call.run, call.kwargs.get("cv"), features)
    if folds is None:
        forecast = derived(features, Kind.FORECAST)
    else:
        forecast = learning.cross_validate(call.run, features, label, *folds)
        if call.name.endswith("predict") and timing.lead(label):
            origin = "origin: each fold's model is trained on all the other rows, later ones too"
            forecast = with_marks(forecast, call.run.mark(Taint.FITTED, origin, features))
    forecast = informed(forecast, only_marks(call.data.facts, Taint.CHOICE))
    return Data(
        forecast if call.name.endswith("predict") else learning.evaluate(call.run, forecast)
    )


@function("sklearn", "shuffle")
def _shuffle(call: Call) -> Value:
    split = tables.shuffled(call.run)
    mixed = [
        tables.as_data(value).map(
            lambda f: f._replace(rows=f.rows and f.rows._replace(split=split))
        )
        for value in call.args
    ]
    return mixed[0] if len(mixed) == 1 else Items(mixed)


@function("sklearn", "mutual_info_classif mutual_info_regression f_classif f_regression")
def _relevance(call: Call) -> Value:
    return Data(selection.score(call.run, derived(call.inputs(), Kind.FORECAST)))
