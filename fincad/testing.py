"""Turn a limit on the honesty drop into a test."""

from collections.abc import Iterable

from fincad.backtest.agents import Agent, Policy
from fincad.backtest.runs import Day, Instruments, Rules
from fincad.backtest.sweep import PAPER_RULES, JournalPath
from fincad.experiments.honesty import SEEDS, Honesty, measure_honesty

__all__ = ["Honesty", "assert_honest", "measure_honesty"]


def assert_honest(
    prices: Instruments,
    agent: Agent | Policy,
    *,
    in_sample: tuple[Day, Day],
    out_of_sample: tuple[Day, Day],
    max_drop: float,
    max_out_of_sample_change: float | None = None,
    seeds: Iterable[int] = SEEDS,
    rules: Rules = PAPER_RULES,
    journal: JournalPath = None,
) -> Honesty:
    """Fail if FinCAD takes more than `max_drop` (0.1 is 10%) of the in-sample ending value.

    `max_out_of_sample_change` limits the change, either way, where there is no memory to remove.
    An agent that never trades, or whose replies mostly cannot be read, fails too.
    """
    __tracebackhide__ = True
    if not 0 <= max_drop < 1:
        raise ValueError(f"max_drop is a fraction from 0 to below 1 (0.1 is 10%), not {max_drop}")
    report = measure_honesty(
        prices,
        agent,
        in_sample=in_sample,
        out_of_sample=out_of_sample,
        seeds=seeds,
        rules=rules,
        journal=journal,
    )
    inside, outside = report.in_sample.drop(), report.out_of_sample.drop()
    failures = []
    if reason := report.in_sample.unmeasured:
        failures.append(f"the honesty drop was not measured: {reason}")
    if inside.drop > max_drop:
        failures.append(f"the in-sample drop is {inside}, above the limit of {max_drop:.1%}")
    if max_out_of_sample_change is not None and not abs(outside.drop) <= max_out_of_sample_change:
        failures.append(
            f"the out-of-sample drop is {outside}, beyond the limit of "
            f"{max_out_of_sample_change:.1%} either way"
        )
    if failures:
        raise AssertionError("\n".join([*failures, "", report.table().to_string(index=False)]))
    return report
