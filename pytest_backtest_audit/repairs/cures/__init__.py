"""The cures for each rule, in the order in which they are tried.

A cure only proposes. It must see that its edit can run; the second audit sees that it works.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.cures import (
    costs,
    earlier_rows,
    expanding,
    fills,
    filters,
    lags,
    positions,
    splits,
    trailing,
)

Cure = Callable[[Case], Iterable[Proposal]]

_LAGS = (lags.set_lag, positions.lag_position)
_AHEAD: tuple[Cure, ...] = (lags.set_lag, lags.undo_lead, lags.look_back, lags.read_earlier_rows)
_AHEAD += (lags.lag_helper_result, positions.lag_position)

CURES: Mapping[str, Sequence[Cure]] = {
    "same-bar-return": (*_LAGS, lags.read_earlier_rows),
    "signal-after-fill": (*_LAGS, lags.read_earlier_rows),
    "future-shift": _AHEAD,
    "future-row": (lags.end_at_present, lags.read_earlier_rows),
    "centred-window": (trailing.trailing_window, *_AHEAD),
    "two-sided-filter": (trailing.one_sided_filter,),
    "reversed-order": (trailing.oldest_first,),
    "backward-fill": (trailing.fill_forward,),
    "unclosed-bar": (expanding.within_groups, lags.lag_coarse_bars),
    "whole-sample-statistic": (
        earlier_rows.up_to_the_present,
        expanding.expanding_statistic,
        expanding.within_groups,
        earlier_rows.before_the_test,
    ),
    "chosen-on-reported-rows": (earlier_rows.before_the_test, earlier_rows.score_on_validation),
    "in-sample-model": (earlier_rows.before_the_test,),
    "shuffled-labels": (splits.stop_shuffle,),
    "missing-gap": (splits.widen_gap, splits.trim_training_rows, splits.end_slices_earlier),
    "same-close-fill": (fills.next_bar_fill,),
    "stop-through-gap": (fills.fill_through_gap,),
    "earned-spread": (fills.pay_the_spread,),
    "netted-costs": (costs.charge_each_leg,),
    "uncharged-costs": (costs.charge_costs,),
    "excluded-dates": (filters.drop_filter, filters.drop_condition),
    "dated-settings": (filters.drop_override,),
    "current-members": (filters.drop_condition,),
    "complete-histories": (filters.keep_short_histories,),
}
