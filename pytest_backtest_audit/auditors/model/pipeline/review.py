"""One pack's way from accusations, through their verdicts, to findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Protocol

from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.evidence import Span
from pytest_backtest_audit.auditors.model.exchange import Exchange, doubted, unclassified
from pytest_backtest_audit.auditors.model.pipeline.packs import Pack
from pytest_backtest_audit.auditors.model.pipeline.proposal import Proposal
from pytest_backtest_audit.auditors.model.pipeline.verification import (
    Accusation,
    Ruling,
    Stop,
    Verification,
    in_requests,
)
from pytest_backtest_audit.auditors.model.replies import Claim, excerpt
from pytest_backtest_audit.auditors.protocol import Audit
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity, place
from pytest_backtest_audit.sources import Source

_MOST_STOPS = 3
_UNREAD = "unchanged code that it imports was read only where the change bears on it"
_SAID = {
    "confirmed": "the verifier confirmed it",
    "unsure": "the verifier could not dismiss it",
    "minor": "the verifier found it real but immaterial",
    "refuted": "the verifier dismissed it, but its quotes do not show why",
}


class Scope(Protocol):
    """The backtests of a run, and their files."""

    def stop(self, evidence: Evidence) -> Stop | None: ...

    def owners(
        self, evidence: Sequence[Evidence], pack: Pack, sources: Sequence[Source]
    ) -> list[Source]:
        """Those of `sources` whose results a flaw along this path spoils."""

    def notes(self, source: Source) -> list[str]: ...


class PackReview:
    def __init__(
        self,
        pack: Pack,
        sources: Sequence[Source],
        proposal: Proposal,
        leads: Sequence[Finding],
        scope: Scope,
        brief: Brief,
    ) -> None:
        self.sources = sources
        self._pack = pack
        self._proposal = proposal
        self._leads = leads
        self._scope = scope
        self._brief = brief

    def exchanges(self) -> Sequence[Exchange]:
        waiting = self._proposal.request or self._proposal.error
        return [self._proposal, *(() if waiting else self._verifications)]

    @cached_property
    def _verifications(self) -> list[Verification]:
        """Leads go apart, so that the model's own verdicts do not depend on who else ran."""
        claims = _distinct(self._accusations())
        leads = _distinct([*claims, *self._lead_accusations()])[len(claims) :]
        groups = (group for each in (claims, leads) for group in in_requests(each, self._pack))
        return [Verification(group, self._pack, self._brief) for group in groups]

    def _accusations(self) -> Iterator[Accusation]:
        for claim, spans in self._proposal.claims:
            flaw, _ = classify(claim.flaw)
            if flaw in self._brief.rules.classes and not self._is_doubted(claim):
                assert flaw is not None
                yield self._accusation(flaw, claim, spans)

    def _accusation(self, flaw: Flaw, claim: Claim, spans: Sequence[Span]) -> Accusation:
        shown, quoted = self._proposal.shown, bool(spans)
        if not quoted and (line := shown.pointed_at(claim)):
            spans = [Span(line, line)]
        evidence = [span.evidence("where it enters") for span in spans]
        for quote in (claim.reaches or ())[:_MOST_STOPS] if spans else ():
            evidence += [span.evidence("what it reaches") for span in shown.locate(quote)]
        return Accusation(flaw, claim, self._stops(evidence), quoted)

    def _lead_accusations(self) -> Iterator[Accusation]:
        for lead in self._leads:
            if lead.flaw in self._brief.rules.classes:
                ends = [lead.evidence[0], *lead.evidence[1:][-_MOST_STOPS:]]
                yield Accusation(lead.flaw, lead, self._stops(ends))

    def _stops(self, evidence: Sequence[Evidence]) -> list[Stop]:
        return list(filter(None, map(self._scope.stop, _without_repeats(evidence))))

    def _is_doubted(self, claim: Claim) -> bool:
        return claim.certainty < self._brief.settings.min_confidence

    def conclude(self, source: Source) -> Audit:
        exchanges, claims = self.exchanges(), self._proposal.claims
        errors = [each.error for each in exchanges if each.error]
        errors += [
            unclassified(claim, spans)
            for claim, spans in claims
            if classify(claim.flaw)[0] is None and not self._is_doubted(claim)
        ]
        findings, notes = self._outcome[source]
        notes = [*notes, *doubted(sum(self._is_doubted(claim) for claim, _ in claims))]
        if not (self._proposal.transcript or errors):
            notes.append(_UNREAD)
        transcript = [call for each in exchanges for call in each.transcript]
        return Audit(source, findings, errors, [*notes, *self._scope.notes(source)], transcript)

    @cached_property
    def _outcome(self) -> dict[Source, tuple[list[Finding], list[str]]]:
        outcome: dict[Source, tuple[list[Finding], list[str]]] = defaultdict(lambda: ([], []))
        verifications = (each for each in self.exchanges() if isinstance(each, Verification))
        for ruling in (ruling for each in verifications for ruling in each.rulings):
            evidence, finding = _evidence(ruling), self._finding(ruling)
            owners = self._scope.owners(evidence, self._pack, self.sources)
            origin = evidence[0]
            what = f"{ruling.accusation.flaw} at {place(origin.path, origin.cell, origin.line)}"
            if finding is None:
                is_lead = isinstance(ruling.accusation.basis, Finding)
                did = "did not confirm the lead of" if is_lead else "dismissed"
                for source in owners:
                    outcome[source][1].append(f"the verifier {did} {what}: {ruling.reason}")
            elif owners:
                for source in owners:
                    outcome[source][0].append(finding)
            else:
                for source in self.sources:
                    outcome[source][1].append(f"found {what}, for a backtest outside this run")
        return outcome

    def _finding(self, ruling: Ruling) -> Finding | None:
        basis, flaw, grade = ruling.accusation.basis, ruling.accusation.flaw, ruling.grade
        if isinstance(basis, Finding):
            # A lead is a doubt already, so only a traced answer adds to it.
            if grade != "confirmed" or not ruling.trace:
                return None
            message, fix, confidence = ruling.reason, basis.fix, max(basis.confidence, 0.9)
        elif grade == "refuted" and ruling.trace and not ruling.invented:
            return None
        else:
            message, fix = excerpt(basis.explanation, 1000), excerpt(basis.fix, 1000)
            confidence = basis.certainty
        said = _SAID[grade]
        return Finding(
            flaw=flaw,
            rule=flaw.value,
            severity=Severity.ERROR if grade in ("confirmed", "unsure") else Severity.WARNING,
            confidence=confidence,
            auditor=self._brief.auditor,
            message=message or flaw.meaning,
            fix=fix,
            evidence=_evidence(ruling),
            notes=(said if message == ruling.reason else f"{said}: {ruling.reason}",),
        )


def _evidence(ruling: Ruling) -> tuple[Evidence, ...]:
    """From the origin that was accused, along the verifier's trace or else the accuser's."""
    accusation = ruling.accusation
    accused = [stop.evidence for stop in accusation.stops] if accusation.quoted else []
    return _without_repeats([*accused[:1], *(ruling.trace or accused[1:])])


def _without_repeats(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    kept: list[Evidence] = []
    for span in evidence:
        if not any(map(span.overlaps, kept)):
            kept.append(span)
    return tuple(kept)


def _distinct(accusations: Iterable[Accusation]) -> list[Accusation]:
    kept: list[Accusation] = []
    for each in accusations:
        alike = (other for other in kept if other.flaw is each.flaw and other.quoted)
        if not (each.quoted and any(_same_origin(each, other) for other in alike)):
            kept.append(each)
    return kept


def _same_origin(one: Accusation, other: Accusation) -> bool:
    return one.stops[0].evidence.overlaps(other.stops[0].evidence)
