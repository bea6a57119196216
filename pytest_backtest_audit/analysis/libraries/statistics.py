"""scipy, statsmodels and their kin: filters, tests, regressions and optimisers."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ONE, THIS_ROW, Linear
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    blend_all,
    derived,
    hedged,
    informed,
    only_marks,
    with_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method, prop
from pytest_backtest_audit.analysis.operations import learning, reducing, tables, timing
from pytest_backtest_audit.analysis.operations.inputs import column
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Items,
    Value,
    constant,
    facts_of,
    members_of,
    own_facts,
    text_of,
    unknown,
)

# Their fitted value for a row is a forecast from the rows before it.
_AUTOREGRESSIVE = ("AR", "SARIMAX", "AutoReg", "VAR", "Exponential", "Holt", "arch_model")
_CUSTOMARY_LEVELS = (0.01, 0.025, 0.05, 0.1, 0.9, 0.95, 0.975, 0.99, 0.995)
_TWO_SIDED = "origin: a two-sided smoother reads later rows"


def _smoothed(call: Call, series: Value | None) -> Data:
    return Data(timing.hindsight(call.run, derived(facts_of(series)), Taint.SMOOTHED, _TWO_SIDED))


@function("scipy", "filtfilt sosfiltfilt")
def _zero_phase(call: Call) -> Value:
    return _smoothed(call, call.kwargs.get("x") or Data(call.inputs()))


@function("scipy", "lfilter sosfilt")
def _one_sided(call: Call) -> Value:
    series = next((f for f in map(facts_of, call.values) if f.reach and not f.is_setting), NOTHING)
    return Data(derived(timing.windowed(call.run, series, Linear.fresh("its memory"))))


@function("scipy", "gaussian_filter1d gaussian_filter hilbert detrend wiener")
@function("scipy", "fft rfft dct dst resample decimate")
@function("statsmodels", "hpfilter cffilter bkfilter lowess STL detrend")
@function("pywt PyEMD")
def _smoother(call: Call) -> Value:
    return _smoothed(call, call.data)


@function("statsmodels", "seasonal_decompose")
def _decompose(call: Call) -> Value | None:
    parts = _smoothed(call, call.data)
    if not call.option(None, "two_sided", default=True):
        parts.members["trend"] = Data(derived(call.data.facts))
        # Only the seasonal part reads ahead, and it may never be asked for.
        call.run.ledger.origin(call.run.step("")).exposed = False
    return parts


@function("scipy", "savgol_filter medfilt median_filter uniform_filter1d maximum_filter1d")
@function("scipy", "minimum_filter1d uniform_filter maximum_filter minimum_filter")
def _centred_filter(call: Call) -> Value:
    size = call.size(1, "window_length", "kernel_size", "size", default=3)
    origin = call.option(None, "origin", default=0)
    if isinstance(origin, int) and origin < 0:
        return call.each(lambda f: timing.read_ahead(call.run, f, size * 0.5, Cause.WINDOW))
    centred = origin == 0
    return call.each(lambda f: derived(timing.windowed(call.run, f, size, centred=centred)))


@function("scipy", "argrelextrema argrelmax argrelmin find_peaks")
def _extrema(call: Call) -> Value:
    facts = derived(call.data.facts)
    if call.name == "find_peaks":
        marked = timing.hindsight(
            call.run, facts, Taint.SMOOTHED, "origin: a peak is known only later"
        )
    else:
        order = call.size(3 if call.name == "argrelextrema" else 2, "order")
        marked = timing.read_ahead(call.run, facts, order, Cause.WINDOW)
    number = THIS_ROW - facts.rows.first if facts.rows else None
    found = Data(marked._replace(kind=Kind.INDEX, number=number))
    return Items([found, Data(NOTHING)] if call.name == "find_peaks" else [found])


@function("scipy", "ttest_1samp ttest_ind ttest_rel wilcoxon mannwhitneyu binomtest pearsonr")
@function("scipy", "spearmanr kendalltau")
@function("statsmodels", "coint adfuller kpss coint_johansen grangercausalitytests")
def _test(call: Call) -> Value:
    inputs = call.inputs()
    if inputs.rows is None or inputs.grouping is not None:
        return Data(derived(inputs)._replace(grouping=None))
    if inputs.marked(Taint.FITTED) and call.name in ("pearsonr", "spearmanr", "kendalltau"):
        return Data(learning.evaluate(call.run, derived(inputs, Kind.FORECAST)))
    about = (
        call.data.facts.kind
        if call.name.startswith(("ttest", "wil", "mann", "binom"))
        else Kind.PLAIN
    )
    result = Data(selection.score(call.run, inputs._replace(kind=about), Kind.PVALUE))
    if call.name == "coint_johansen":
        result.members["evec"] = Data(learning.fit_transformer(call.run, inputs))
    return result


@function("statsmodels scipy", "multipletests fdrcorrection false_discovery_control")
def _correction(call: Call) -> Value:
    call.run.ledger.corrects_p_values = True
    return Data(call.data.facts)


@function("scipy", "cdf sf")
def _probability(call: Call) -> Value:
    inputs = call.inputs()
    if inputs.rows is not None or not inputs.marked(Taint.SCORE, Taint.CHOICE):
        return _computed_from(inputs)
    chance = derived(inputs, Kind.PVALUE)
    selection.note_correction(call.run, "", chance, inputs)
    return Data(chance)


@function("scipy", "ppf isf")
def _quantile(call: Call) -> Value:
    """At any but a customary level, it is the best that luck gives in so many trials."""
    result = _computed_from(call.inputs())
    if result.facts.rows is not None or constant(call.arg(0, "q")) in _CUSTOMARY_LEVELS:
        return result
    return Data(selection.counting_trials(call.run, result.facts))


@function("scipy", "skew kurtosis iqr percentileofscore median_abs_deviation trim_mean")
def _statistic(call: Call) -> Value:
    whole = reducing.statistic(call.run, facts_of(call.data), call.name)
    return Data(blend(whole, call.inputs(1), whole.kind))


@function("scipy statsmodels arch pykalman filterpy")
def _other(call: Call) -> Value:
    inputs = call.inputs()
    if call.name[0].isupper() or call.name == "arch_model":
        return call.made(derived(inputs))
    return _computed_from(inputs)


def _computed_from(inputs: Facts) -> Data:
    return Data(derived(inputs, inputs.kind if inputs.kind is Kind.SCORE else Kind.PLAIN))


@function("statsmodels", "ols wls gls glm rlm logit probit quantreg from_formula")
def _formula(call: Call) -> Value:
    """`y ~ a + b` names the columns of the table that follows it."""
    table = tables.as_data(call.arg(1, "data"))
    sides = [
        blend_all(column(call.run, table, name) for name in re.findall(r"[^\W\d]\w*", side))
        for side in text_of(call.arg(0, "formula")).partition("~")[::2]
    ]
    model = call.made(derived(blend_all(sides) if sides[0].reach else table.facts))
    model.members.update(enumerate(map(Data, sides)))
    model.members["formula"] = Const(True)
    return model


@method("fit smooth filter em fit_regularized", of="statsmodels arch pykalman")
def _fit(call: Call) -> Value:
    run, model = call.run, call.data
    name = model.maker.rpartition(".")[2]
    given = call.inputs(1)
    series = facts_of(model.members.get(0) or model.members.get("endog"))
    if name == "KalmanFilter" and call.name != "em":
        observed = informed(derived(given), only_marks(model.facts, *Taint))
        if call.name == "smooth":
            return Data(timing.hindsight(run, observed, Taint.SMOOTHED, _TWO_SIDED))
        return Data(observed)
    if name.startswith(("Rolling", "Recursive")) or name == "STL":
        return Data(model.facts)
    if call.name in ("smooth", "filter"):
        learnt = only_marks(given, *Taint)
    elif "last_obs" in call.kwargs:
        learnt = NOTHING
    else:
        regressors = facts_of(model.members.get(1) or model.members.get("exog"))
        learnt = learning.regression(run, regressors, series if call.name != "em" else given)
    result = Data(learnt)
    result.maker = model.maker
    in_sample = Data(informed(derived(model.facts), learnt))
    names = (
        "resid fittedvalues conditional_volatility filtered_marginal_probabilities filtered_state"
    )
    result.members.update(dict.fromkeys(names.split(), in_sample))
    if name.startswith(_AUTOREGRESSIVE):
        ahead = Data(timing.shift(run, in_sample.facts, ONE))
        result.members.update(fittedvalues=ahead, conditional_volatility=ahead)
    result.members["observed"] = Data(model.facts)
    result.members["formula"] = model.members.get("formula", NONE)
    if series.rows is not None:
        tested = selection.score(run, series, Kind.PVALUE)
        if series.kind is not Kind.PNL:
            tested = hedged(tested, "this may be a stepwise choice of regressors", Taint.SCORE)
        significance = Data(tested)
        result.members.update(dict.fromkeys(("pvalues", "tvalues"), significance))
    return result


@method("apply append extend", of="statsmodels")
def _on_more_rows(call: Call) -> Value:
    """The same parameters, run over other rows."""
    learnt, rows = only_marks(call.data.facts, *Taint), derived(call.inputs(1))
    result = Data(learnt)
    result.maker = call.data.maker
    result.members["fittedvalues"] = Data(informed(timing.shift(call.run, rows, ONE), learnt))
    return result


@prop("smoothed_marginal_probabilities smoothed_state smoothed_joint_probabilities")
def _smoothed_states(run: Run, data: Data, name: str) -> Value:
    observed = facts_of(data.members.get("observed") or data)
    return Data(timing.hindsight(run, observed, Taint.SMOOTHED, _TWO_SIDED))


@method("predict forecast get_forecast", of="statsmodels arch")
def _forecast(call: Call) -> Value:
    model = call.data
    given = call.arg(1, "exog")
    # A formula reads only its own columns, so the label may be in the table.
    features = own_facts(given) if constant(model.members.get("formula")) else facts_of(given)
    if features.reach and not features.is_setting:
        return Data(learning.predict(call.run, model.facts, features, trades_on_it=False))
    in_sample = call.name == "predict" and len(call.values) == 1
    return model.members.get("fittedvalues", model) if in_sample else Data(model.facts)


@method(ANY, of="statsmodels arch pykalman filterpy cvxpy pypfopt")
def _summary(call: Call) -> Value:
    inputs = call.inputs()
    weights = call.data.maker.startswith("pypfopt")
    result = call.made(derived(inputs, Kind.POSITION if weights else Kind.PLAIN))
    result.maker = call.data.maker
    return result


@function("cvxpy")
def _problem(call: Call) -> Value:
    if call.name != "Variable":
        return call.made(derived(call.inputs()))
    call.run.unknowns.append(call.made(NOTHING))
    return call.run.unknowns[-1]


@method("solve", of="cvxpy")
def _solve(call: Call) -> Value:
    solution = Data(derived(call.data.facts, Kind.POSITION)._replace(events=()))
    while call.run.unknowns:
        call.run.heap.write(call.run.unknowns.pop().members, "value", solution)
    return solution


@function("pypfopt")
def _portfolio_input(call: Call) -> Value:
    inputs = call.inputs()
    return call.made(reducing.statistic(call.run, derived(inputs), "cov"))


def optimum(call: Call, objective: Value, arguments: list[Value]) -> Facts:
    """What a search knows once it has minimised a function."""
    run = call.run
    tried = run.mark(Taint.VARIANT, "path: an optimiser tries variants", NOTHING)
    outcome = facts_of(run.call(objective, arguments))._replace(rows=None)
    if outcome.marked(Taint.SCORE):
        return selection.choose(
            run, with_marks(outcome, tried), "origin: an optimiser picks the best"
        )
    return derived(outcome, Kind.POSITION)._replace(events=())


@function("scipy skopt", "minimize minimize_scalar brute differential_evolution fmin basinhopping")
@function("scipy skopt", "dual_annealing shgo gp_minimize")
def _minimise(call: Call) -> Value:
    objective = call.arg(0, "fun", "func") or NONE
    before = len(call.run.ledger.decisions)
    best = optimum(call, objective, [unknown(), *members_of(call.kwargs.get("args"))])
    if call.name == "minimize" and len(call.run.ledger.decisions) == before:
        best = hedged(best, "the optimiser is not seen to run a backtest", Taint.CHOICE)
    result = Data(best)
    result.members["x"] = Data(best._replace(kind=Kind.POSITION))
    return result


@function("optuna", "create_study")
def _study(call: Call) -> Value:
    return call.made(NOTHING)


@method("optimize", of="optuna")
def _optimise(call: Call) -> Value:
    trial = call.made(NOTHING)
    trial.maker = "optuna.Trial"
    learning.remember(call.run, call.data, optimum(call, call.arg(1, "func") or NONE, [trial]))
    return NONE


@method(ANY, of="optuna")
@function("optuna")
def _suggestion(call: Call) -> Value:
    return unknown()


@function("empyrical quantstats pyfolio ffn")
def _performance(call: Call) -> Value:
    return Data(reducing.statistic(call.run, call.data.facts, "prod"))
