"""Queues, threads, pools and coroutines. Each task is taken to run where it is handed over."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import storing
from pytest_backtest_audit.analysis.values import NONE, Items, Mapping, Value, members_of


@function("queue asyncio multiprocessing", "Queue SimpleQueue LifoQueue PriorityQueue")
def _queue(call: Call) -> Value:
    return Items([], more=True)


@function("heapq", "heappush")
@function("bisect", "insort")
def _push(call: Call) -> Value | None:
    if len(call.args) != 2 or not isinstance(call.args[0], Items):
        return None
    storing.append(call.run, call.args[0], (call.args[1],), more=True)
    return NONE


@function("heapq", "heappop")
@method("get get_nowait", of=Items)
def _take(call: Call) -> Value | None:
    return element(call.args[0]) if call.args and isinstance(call.args[0], Items) else None


@function("threading multiprocessing", "Thread Process")
def _thread(call: Call) -> Value:
    options = call.kwargs.get("kwargs")
    named = {str(k): v for k, v in options.named.items()} if isinstance(options, Mapping) else {}
    call.run.call(call.kwargs.get("target", NONE), members_of(call.kwargs.get("args")), named)
    return call.made(NOTHING)


@function("asyncio", "gather")
def _gather(call: Call) -> Value:
    return Items(call.args)


@function("asyncio", "to_thread")
def _in_a_thread(call: Call) -> Value:
    return call.run.call(call.arg(0) or NONE, call.args[1:], call.kwargs)


@function(
    "concurrent multiprocessing joblib", "ThreadPoolExecutor ProcessPoolExecutor Pool Parallel"
)
def _workers(call: Call) -> Value:
    return call.made(NOTHING)


@method("submit map imap starmap __call__ result", of="concurrent multiprocessing joblib")
def _work(call: Call) -> Value:
    run, task, *rest = call.run, call.arg(1) or call.args[0], *call.args[2:]
    if call.name == "submit":
        return run.call(task, rest, call.kwargs)
    if call.name in ("__call__", "result") or not rest:
        return task
    spread = call.name == "starmap"
    return run.collect(rest[0], lambda item: run.call(task, members_of(item) if spread else [item]))


@function("concurrent", "as_completed")
@function("asyncio", "run create_task ensure_future wait_for")
@method("result", of=ANY)
def _finished(call: Call) -> Value | None:
    return call.arg(0)
