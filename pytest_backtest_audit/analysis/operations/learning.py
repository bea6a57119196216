"""Fitting, transforming and predicting, whichever library does it."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW, ZERO
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    derived,
    informed,
    only_marks,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows
from pytest_backtest_audit.analysis.domains.time import Phase, Reach
from pytest_backtest_audit.analysis.ledger import Act, Decision, Sighting
from pytest_backtest_audit.analysis.operations import arithmetic, fates, reducing, timing
from pytest_backtest_audit.analysis.operations.inputs import use
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.recognise.validation import Training, validate
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import REST, Data


def fit_transformer(run: Run, data: Facts) -> Facts:
    """What a scaler, decomposition or clustering knows after seeing these rows."""
    use(data)
    plain = data._replace(kind=Kind.PLAIN, earns=(), quotes=(), events=())
    fitted = reducing.statistic(run, plain, "fit")
    reach = tuple([r for r in fitted.reach if r.cause is None or timing.lead(data) is None])
    return Facts(reach=reach, marks=fitted.marks)


def transform(data: Facts, fitted: Facts) -> Facts:
    return informed(data._replace(raw=None, number=None), fitted)


def fit_model(run: Run, features: Facts, label: Facts, *, trades_on_it: bool = True) -> Facts:
    """What a supervised model knows after training."""
    use(features)
    use(label)
    fates.learnt(run, label)
    if features.rows is None or label.rows is None:
        return without_marks(derived(blend(features, label)), Taint.STATISTIC)._replace(reach=())
    features, label = arithmetic.aligned(run, features, label)
    rows = label.rows if features.rows is None or features.rows.same_as(ALL_ROWS) else features.rows
    if trades_on_it:
        step = run.step("decision: the model learns from these features")
        run.decide(Decision(Act.TRAIN, step, features, THIS_ROW, rows=rows, context=label))
    seen = blend(features, label)._replace(rows=rows)
    origin = "origin: the model is fitted on these rows"
    ahead = timing.lead(features)
    lesson = Training(label, ahead.time - THIS_ROW if ahead else ZERO)
    mark = run.mark(Taint.FITTED, origin, seen, lesson)
    inherited = only_marks(features, *selection.INHERITED)
    return with_marks(inherited, mark)


def chosen_on(run: Run, rows: Facts, label: str) -> Mark:
    """A model's settings are tuned on these rows."""
    return run.mark(Taint.CHOICE, label, rows)


def predict(run: Run, model: Facts, features: Facts, *, trades_on_it: bool = True) -> Facts:
    use(features)
    if trades_on_it and model.marked(Taint.FITTED):
        step = run.step("decision: the model predicts from these features")
        time = THIS_ROW if features.rows is not None else None
        run.decide(Decision(Act.PREDICT, step, features, time, rows=features.rows, context=model))
    for mark in model.marked(Taint.FITTED):
        validate(run, mark, features)
    # What the model has seen is its marks; the rows that it was trained on are not an input.
    forecast = informed(derived(features, Kind.FORECAST), Facts(marks=model.marks))
    return forecast._replace(reach=tuple([r._replace(tested=True) for r in forecast.reach]))


def evaluate(run: Run, forecast: Facts) -> Facts:
    """A model's score on the rows of its forecast."""
    if forecast.rows is None:
        return derived(forecast, Kind.SCORE) if forecast.marks else NOTHING
    step = run.step("decision: the score that is reported")
    run.decide(Decision(Act.EVALUATE, step, forecast, None, rows=forecast.rows))
    return selection.score(run, forecast)


def cross_validate(run: Run, features: Facts, label: Facts, train: Rows, test: Rows) -> Facts:
    model = fit_model(run, features._replace(rows=train), label._replace(rows=train))
    forecast = predict(run, model, features._replace(rows=test))
    return forecast._replace(rows=features.rows)


def remember(run: Run, model: Data, learnt: Facts) -> None:
    """Fitting replaces what the object had learnt, and keeps how its settings were chosen."""
    settings = only_marks(model.facts, Taint.CHOICE, Taint.SEED, Taint.VARIANT)
    run.heap.write(model.slots, REST, informed(learnt, settings)._replace(rows=None))


def regression(run: Run, x: Facts, y: Facts) -> Facts:
    """A regression's coefficients: a forecasting model if `y` lies ahead, else a statistic."""
    if timing.lead(y) is not None and x.rows is not None and y.grouping is None:
        return fit_model(run, x, y, trades_on_it=False)
    use(x)
    use(y)
    return fit_transformer(run, blend(y, x if x.reach else NOTHING))


def note_outcomes(run: Run, features: list[Facts], label: Facts) -> None:
    """Note features that hold the very bar whose close or direction is to be predicted."""
    if label.rows is None or len(label.reach) != 1 or label.reach[0].time != THIS_ROW:
        return
    outcome = label.reach[0]
    level = bool(label.quotes) and label.quotes[0].exact and label.quotes[0].field is Field.CLOSE
    if outcome.doubt or not (level or label.trait is Trait.DIRECTION):
        return
    for feature in features:
        paired = feature.rows is not None and feature.rows.same_as(label.rows)
        if paired and feature.roots == label.roots and _holds(feature, outcome, level=level):
            step = run.step("decision: the model learns it from features of the same bar")
            named = tuple(step._replace(label="origin: the label") for step in outcome.trail[:1])
            run.sight(Sighting.OUTCOME_IN_FEATURES, (*named, *run.callers[:1], step))
            return


def _holds(feature: Facts, outcome: Reach, *, level: bool) -> bool:
    if level:
        extremes = [q for q in feature.quotes if q.exact and q.field in (Field.HIGH, Field.LOW)]
        return any(quote.time == THIS_ROW for quote in extremes)
    same_bar = [r for r in feature.reach if r.time == THIS_ROW and not r.doubt]
    return any(r.phase is Phase.CLOSE and r.series & outcome.series for r in same_bar)
