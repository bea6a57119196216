"""A whole proof: run the script, find its results, cut them, and judge each printed figure."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pytest_backtest_audit.causality.tracing.blame import Step
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Job, Run, Script
from pytest_backtest_audit.proof.lab import Lab
from pytest_backtest_audit.proof.request import CannotTellError, Request
from pytest_backtest_audit.proof.results import Claim, Result
from pytest_backtest_audit.proof.runner import Runner
from pytest_backtest_audit.proof.search import Case, Search
from pytest_backtest_audit.proof.series import SHARPE
from pytest_backtest_audit.reports.wording import a_few

_SMALL_PART = 0.12
_BENCHMARK = re.compile(
    r"buy\W{0,3}(and|n)?\W{0,3}hold|\bb ?& ?h\b|\bbn?h\b|bench|equal.?weight|baseline|passive", re.I
)
_HINDSIGHT = re.compile(
    r"foresight|hindsight|oracle|perfect|clairvoy|crystal|upper.?bound|ceiling|ex.?post|in.?sample"
    r"|ideal|theoretical|omniscien|best.?possible|unattainable",
    re.I,
)
_STRATEGY = re.compile(r"[^(]*(strat|equity|portfolio|pnl|wealth)[^(]*", re.I)
_MOST_UNPRINTED = 6
_HELD_OUT = re.compile(r"test|oos|out.?of.?sample|hold.?out|held.?out|validat", re.I)


@dataclass
class Verdict:
    """`leak` is set if the result leaks, and `doubt` if that could not be told."""

    lab: Lab
    runs: int = 0
    leaking: list[Claim] = field(default_factory=list)
    clean: list[Claim] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    main: Case | None = None
    leak: Case | None = None
    steps: Sequence[Step] = ()
    doubt: str | None = None

    @property
    def shown(self) -> Claim:
        """The figure by which the leak is reported."""
        assert self.leak is not None
        own = [c for c in self.leaking if self.leak.reader.result in c.results] or self.leaking
        return next((claim for claim in own if "sharpe" in claim.words.lower()), own[0])


class Prover:
    def __init__(
        self, runner: Runner, script: Script, request: Request, name: Callable[[Path], str]
    ) -> None:
        self._request = request
        real = runner.submit(lambda _: Job(script, allow_network=request.allow_network)).result()
        _require_success(real, request)
        files = [Path(file) for file in (*real.read, *real.downloads)]
        self._name = lambda file: real.downloads.get(str(file)) or name(Path(real.read[str(file)]))
        self.market = Market(files, set(map(Path, real.sought)), self._name)
        self._lab = Lab(runner, script, self.market)
        self._finder = self._lab.finder(real)
        self._set_aside: list[Claim] = []
        self._stand_ins: dict[Result, Result] = {}

    def verdict(self) -> Verdict:
        finder = self._finder
        found = finder.claims(finder.runs, finder.results)
        claims = self._chosen(found)
        self._set_aside = [claim for claim in found if claim not in claims]
        matched = list(dict.fromkeys(result for claim in claims for result in claim.results))
        self._stand_ins = {result: finder.finest(result) for result in matched}
        judged = list(dict.fromkeys(self._stand_ins.values()))
        self._lab.wanted = frozenset(result.key for result in (*matched, *judged))
        search = Search(self._lab, judged, self._request.limits.cuts)
        search.cut(self._headline(claims))
        if claims[0].figure:
            borne_out = finder.claims([*finder.runs, *search.runs], matched)
            places = {claim.place for claim in claims}
            claims = [claim for claim in borne_out if claim.place in places]
            if not claims:
                raise CannotTellError(self._why_no_result())
        search.cut(main := self._headline(claims))
        search.settle({self._stand_ins[result] for claim in claims for result in claim.results})
        verdict = self._judge(claims, search)
        verdict.main = search.cases[main]
        verdict.runs = self._lab.runner.count
        return verdict

    def _chosen(self, claims: list[Claim]) -> list[Claim]:
        """Leave out what only holds the market, and the years of a longer result."""
        if (name := self._request.result) is not None:
            return self._named(name, claims)
        active = [c for c in claims if not c.results[0].is_passive]
        if not active and all(_BENCHMARK.search(claim.words) for claim in claims):
            active = self._unprinted()
            if not active and (not claims or self._choices()):
                raise CannotTellError(self._why_no_result())
        claims = active or claims
        longest = max((r.tracks[0].steps for claim in claims for r in claim.results), key=len)

        def is_small_part(result: Result) -> bool:
            steps = result.tracks[0].steps
            is_short = len(steps) < _SMALL_PART * len(longest)
            return is_short and np.isin(steps.round(10), longest.round(10)).mean() > 0.9

        return [
            claim
            for claim in claims
            if not all(map(is_small_part, claim.results))
            or _HELD_OUT.search(f"{claim.line} {claim.results[0].names}")
        ]

    def _unprinted(self) -> list[Claim]:
        """For a script that only plots: an engine's equity, or a series that is named as one."""
        named = [
            result
            for result in self._finder.results
            if result.of_engine or any(map(_STRATEGY.fullmatch, result.names))
        ]
        kept = [r for r in named if r.timing and r.gains_and_loses() and not r.is_passive]
        kept = [r for r in kept if not any(map(_BENCHMARK.search, r.names))]
        return [Claim(None, None, "result", [result]) for result in kept[-_MOST_UNPRINTED:]]

    def _named(self, name: str, claims: list[Claim]) -> list[Claim]:
        if results := [each for each in self._finder.named(name) if each.gains_and_loses()]:
            own = [
                Claim(claim.place, claim.figure, claim.kind, shared)
                for claim in claims
                if (shared := [result for result in claim.results if result in results])
            ]
            likely = [r for r in results if r.timing and not r.is_passive] or results
            return own or [Claim(None, None, "result", likely[-1:])]
        labelled = [claim for claim in claims if name.lower() in claim.words.lower()]
        if labelled := labelled or [c for c in claims if name.lower() in c.line.lower()]:
            return labelled
        raise CannotTellError(
            f"it has no series or printed figure called `{name}`{self._choices()}"
        )

    def _choices(self) -> str:
        likely = [r for r in self._finder.results[::-1][:60] if r.timing and not r.is_passive]
        names = [f"`{result.name}`" for result in likely if "(" not in result.name]
        return f"; it has {a_few(list(dict.fromkeys(names)))}" if names else ""

    def _why_no_result(self) -> str:
        finder = self._finder
        if all(run.printed == finder.runs[0].printed for run in finder.runs) and finder.printed:
            files = a_few(self.market.altered_names)
            return "; ".join([f"what it prints did not respond to {files}", *self.market.doubts])
        return (
            "no figure that it prints is the Sharpe ratio, return or drawdown of a strategy that "
            f"could be found. Name its returns or its equity with --result{self._choices()}"
        )

    def _headline(self, claims: Sequence[Claim]) -> Result:
        """The result that gets the most cuts: that of the first Sharpe ratio, as a rule."""

        def rank(claim: Claim) -> tuple[bool, ...]:
            is_fine = any(self._stand_ins[result].timing for result in claim.results)
            is_aside = _is_benchmark(claim) or _is_hindsight(claim)
            is_aside = is_aside or any(map(_BENCHMARK.search, claim.results[0].names))
            return not is_aside, is_fine, bool(_HELD_OUT.search(claim.line)), claim.kind == SHARPE

        results = [self._stand_ins[result] for result in max(claims, key=rank).results]
        return next((result for result in results if result.timing), results[0])

    def _judge(self, claims: Sequence[Claim], search: Search) -> Verdict:
        verdict, doubts = Verdict(self._lab), {}
        proved = [result for result, case in search.cases.items() if case.proof]
        leaks: dict[Claim, Case] = {}
        for claim in claims:
            cases = [search.cases[self._stand_ins[result]] for result in claim.results]
            cases = [case for case in cases if case.reader.result.timing] or cases
            sound = [case for case in cases if not case.proof and not case.doubt]
            leaking = [case for case in cases if case.proof]
            if leaking and not sound:
                leaks[claim] = leaking[0]
            elif self._follows(cases[0].reader.result, proved, search):
                continue
            elif leaking and claim.kind != SHARPE:
                continue  # a drawdown that two series share clears neither of them
            elif sound:
                verdict.clean.append(claim)
            else:
                doubts[claim] = f"{claim}: {cases[0].doubt}"
        verdict.leaking = list(leaks)
        verdict.unmatched = self._unmatched(claims)
        if not leaks:
            verdict.doubt = self._why_not_a_pass(verdict, doubts, proved)
            return verdict
        others = [claim for claim in (*verdict.clean, *doubts) if not _is_benchmark(claim)]
        sharpes = [claim for claim in leaks if claim.kind == SHARPE]
        verdict.leak = leaks[(sharpes or verdict.leaking)[-1]]
        verdict.steps = search.trace(verdict.leak)
        is_meant = not self._request.result and all(map(_is_hindsight, leaks))
        if others or is_meant:
            rest = list(map(str, others))
            verb = "depend" if len(leaks) > 1 else "depends"
            but = f"but {a_few(rest)} did not show that" if rest else "perhaps by design"
            verdict.doubt = (
                f"{a_few(list(map(str, leaks)))} {verb} on the future, {but}. Name the "
                f"strategy's own result with --result{self._names(others)}"
            )
        return verdict

    def _follows(self, result: Result, proved: Sequence[Result], search: Search) -> bool:
        """A coarse account of a result that leaks, in which the leak cannot be seen."""
        runs = [*self._finder.runs, *search.runs]

        def totals(each: Result) -> np.ndarray:
            return np.array([t.steps.sum() if (t := each.track(run)) else 0 for run in runs])

        with np.errstate(all="ignore"):
            likeness = [np.corrcoef(totals(result), totals(other))[0, 1] for other in proved]
        return result.timing is None and any(each > 0.9 for each in likeness)

    def _names(self, claims: Sequence[Claim]) -> str:
        names = dict.fromkeys(
            r.name for claim in claims for r in claim.results if "(" not in r.name
        )
        return f", such as {a_few([f'`{name}`' for name in names])}" if names else ""

    def _unmatched(self, claims: Sequence[Claim]) -> list[str]:
        """The printed Sharpe ratios that could be tied to no series."""
        finder = self._finder
        if self._request.result or any(r.of_engine for claim in claims for r in claim.results):
            return []
        tied = {claim.place for claim in (*claims, *self._set_aside)}
        figures = [finder.printed[p] for p in finder.varying(finder.runs)[0] if p not in tied]
        return [
            f"`{figure.label[-50:]} {figure.text}`"
            for figure in figures
            if "sharpe" in figure.label.lower() and not _BENCHMARK.search(figure.label)
        ]

    def _why_not_a_pass(
        self, verdict: Verdict, doubts: dict[Claim, str], proved: Sequence[Result]
    ) -> str | None:
        has_fine = any(self._stand_ins[r].timing for claim in verdict.clean for r in claim.results)
        # A list of trades adds no doubt to the equity curve that was judged bar by bar.
        for claim, doubt in doubts.items():
            if not has_fine or any(self._stand_ins[result].timing for result in claim.results):
                return doubt
        if proved and not any(claim.kind == SHARPE for claim in verdict.clean):
            return f"`{proved[0].name}` depends on the future; name the result with --result"
        if not verdict.clean:
            return self._why_no_result()
        has_sharpe = any(c.kind == SHARPE and not _is_benchmark(c) for c in verdict.clean)
        has_strategy = has_fine and not all(map(_is_benchmark, verdict.clean))
        if verdict.unmatched and not (has_sharpe or has_strategy):
            return (
                f"{a_few(verdict.unmatched)} could not be tied to a series; name it with --result"
            )
        if self.market.doubts:
            return (
                f"{self.market.doubts[0]}, and a leak in that work cannot be seen. Have the script "
                "compute everything from the prices"
            )
        return None


def _is_benchmark(claim: Claim) -> bool:
    return bool(_BENCHMARK.search(claim.words)) or claim.results[0].is_static


def _is_hindsight(claim: Claim) -> bool:
    names = [name for result in claim.results for name in result.names]
    return bool(_HINDSIGHT.search(f"{claim.line} {names}"))


def _require_success(run: Run, request: Request) -> None:
    if run.wanted_network and not request.allow_network and (run.error or not run.read):
        raise CannotTellError(
            "it uses the network, which is off. With --allow-network its downloads are made once, "
            "and then replayed"
        )
    if run.error:
        raise CannotTellError(f"on the real data {run.error}")
