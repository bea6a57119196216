"""The auditor that every model provider shares: plan the reviews, ask, and keep the replies."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import asdict, dataclass, replace

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.auditors.model.backend import Backend, Mailbox, Reply, Request
from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.evidence import repeats
from pytest_backtest_audit.auditors.model.exchange import Exchange, Review
from pytest_backtest_audit.auditors.model.outline import parse
from pytest_backtest_audit.auditors.model.pipeline import prompts as pipeline_prompts
from pytest_backtest_audit.auditors.model.pipeline.plan import Plan
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.model.single import SingleReview
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens, request_tokens
from pytest_backtest_audit.auditors.protocol import Audit, Context, Leads
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.findings import Coverage, Finding, Flaw, NotAuditedError, Severity
from pytest_backtest_audit.secrets import configured_keys, mask_secrets
from pytest_backtest_audit.sources import Project, Source

_CACHE_FORMAT = 2


@dataclass(frozen=True)
class _Open:
    """An exchange that a model has yet to settle, and where its replies are to be kept."""

    review: Review
    exchange: Exchange
    key: str


class ModelAuditor:
    def __init__(
        self, entry: AuditorSettings, settings: ModelSettings, backend: Backend, context: Context
    ) -> None:
        self.name = entry.name
        self.verifies_leads = settings.prompt == prompts.PIPELINE
        self._settings = settings
        self._backend = backend
        self._context = context
        keys = configured_keys(context.settings)
        note = context.settings.conventions
        rules = prompts.HouseRules(
            context.model_classes,
            context.settings.same_close_fills,
            note and mask_secrets(note, keys),
        )
        self._brief = Brief(entry.name, settings, rules, keys)
        self._usage = Counter(
            dict.fromkeys(("calls", "cache hits", "input tokens", "output tokens"), 0)
        )
        # Once set, the cause for which nothing more is sent in this run.
        self._stopped: str | None = None
        self.identity: Mapping[str, str | float | None] = {
            "provider": entry.provider,
            "model": settings.model,
            "prompt": settings.prompt,
            "persona": settings.persona,
            # A calibration holds when classes are turned off, so they are left out of this.
            "prompt_digest": self._digest(replace(rules, classes=tuple(Flaw))),
            "temperature": settings.temperature,
            "min_confidence": settings.min_confidence,
            **({"pack_tokens": settings.pack_tokens} if self.verifies_leads else {}),
            **backend.identity,
        }

    def _digest(self, rules: prompts.HouseRules) -> str:
        mode, persona = self._settings.prompt, self._settings.persona
        if mode == prompts.PIPELINE:
            return cache_key(*pipeline_prompts.wording(persona, rules))[:16]
        system, schema = prompts.system_prompt(mode, persona, rules), prompts.reply_schema(mode)
        wording = prompts.user_prompt("", "", prose=False), prompts.ASK_AGAIN
        return cache_key(system, schema, wording)[:16]

    def usage(self) -> Mapping[str, int]:
        return dict(self._usage)

    def audit(
        self, sources: Sequence[Source], project: Project, leads: Leads | None = None
    ) -> Iterator[Audit]:
        if not self._brief.rules.classes:
            note = "not asked, as the settings turn off all that a model reports"
            yield from (Audit(source, notes=[note], coverage=Coverage()) for source in sources)
            return
        reviews, refused = self._plan(sources, project, leads or {})
        yield from refused
        needed: dict[Source, list[Review]] = defaultdict(list)
        for review in reviews:
            for source in review.sources:
                needed[source].append(review)
        unsettled = set(reviews)
        for review in self._settle(reviews):
            unsettled.remove(review)
            for source in review.sources:
                if unsettled.isdisjoint(needed[source]):
                    yield _combined(source, [each.conclude(source) for each in needed[source]])

    def forecast(self, audits: Iterable[tuple[Sequence[Source], Project]]) -> int:
        """The tokens that these audits would send, with an estimate for verification."""
        rehearsal = copy(self)
        rehearsal._usage = Counter()
        tokens = {
            each.key: _size(request) * (1 + each.exchange.sequel)
            for sources, project in audits
            for review in self._plan(sources, project, {})[0]
            for each in rehearsal._catch_up(review, set())
            if (request := each.exchange.request)
        }
        return round(sum(tokens.values()))

    def _plan(
        self, sources: Sequence[Source], project: Project, leads: Leads
    ) -> tuple[list[Review], list[Audit]]:
        plan = None
        if self.verifies_leads:
            plan = Plan(project, self._brief, self._context, bundles=self._backend.charges)
        reviews: list[Review] = []
        refused = []
        for source in sources:
            try:
                _require_python(source, project)
                if not any(cell.text.strip() for cell in source.cells):
                    refused.append(Audit(source, coverage=Coverage()))
                elif plan:
                    plan.admit(source)
                else:
                    reviews.append(SingleReview(source, project, self._brief))
            except NotAuditedError as error:
                refused.append(Audit(source, errors=[str(error)]))
        return [*plan.reviews(leads)] if plan else reviews, refused

    def _settle(self, reviews: Sequence[Review]) -> Iterator[Review]:
        """Yield each review as its last answer comes."""
        seen: set[Exchange] = set()
        queue: deque[_Open] = deque()
        for review in reviews:
            if opened := self._catch_up(review, seen):
                queue += opened
            else:
                yield review
        waiting = dict.fromkeys(each.review for each in queue)
        # A follow-up that arises after the backend has drained the queue needs another round.
        while queue and not (self._stopped or self._context.dry_run):
            for review in self._ask(queue, seen):
                del waiting[review]
                yield review
        for review in waiting:
            while exchanges := [each for each in review.exchanges() if each.request]:
                for exchange in exchanges:
                    exchange.abandon(self._stopped or self._rehearse(exchange))
            yield review

    def _catch_up(self, review: Review, seen: set[Exchange]) -> list[_Open]:
        """Play stored replies to the review's new exchanges, and return those left to ask."""
        opened = []
        while fresh := [each for each in review.exchanges() if each not in seen]:
            seen.update(fresh)
            for exchange in fresh:
                assert exchange.request is not None
                key = self._key(exchange.request)
                exchange.limit_cap(self._settings.context_tokens - _size(exchange.request))
                self._replay(exchange, key)
                if exchange.request and exchange.wanted:
                    opened.append(_Open(review, exchange, key))
                elif exchange.request:
                    exchange.abandon(None)
        return opened

    def _key(self, request: Request) -> str:
        shaping = {key: value for key, value in self.identity.items() if key != "min_confidence"}
        asked = request.system, request.gist or request.user, request.max_tokens
        return cache_key(_CACHE_FORMAT, shaping, self._backend.destination, *asked)

    def _replay(self, exchange: Exchange, key: str) -> None:
        if isinstance(mailbox := self._backend, Mailbox):
            while (request := exchange.request) and (answer := mailbox.collect(request)):
                exchange.receive(answer, cached=True)
                if exchange.error and not self._context.dry_run:
                    exchange.error += f"; {mailbox.post(request)}"
        else:
            for reply in self._context.cache.get(key, paid=True) or ():
                if exchange.request:
                    exchange.receive(Reply(**reply), cached=True)
        self._usage["cache hits"] += len(exchange.replies)

    def _ask(self, queue: deque[_Open], seen: set[Exchange]) -> Iterator[Review]:
        sent: dict[Request, _Open] = {}
        try:
            with closing(self._backend.complete(self._affordable(queue, sent))) as answers:
                for request, answer in answers:
                    asked = sent.pop(request)
                    self._record(asked, request, answer)
                    # What follows from an answer goes next, while the server still holds its
                    # prompt, and so that a run that stops early has finished what it paid for.
                    again = [asked] if asked.exchange.request else []
                    queue.extendleft(reversed([*again, *self._catch_up(asked.review, seen)]))
                    if not any(each.request for each in asked.review.exchanges()):
                        yield asked.review
        except NotAuditedError as error:
            self._stopped = str(error)

    def _affordable(self, queue: deque[_Open], sent: dict[Request, _Open]) -> Iterator[Request]:
        budget = self._context.budget
        while queue:
            asked = queue.popleft()
            request = asked.exchange.request
            assert request is not None
            if not budget.reserve(_size(request)):
                self._stopped = f"stopped by the token budget of {budget.limit:,}"
                return
            self._usage["calls"] += 1
            sent[request] = asked
            yield request

    def _record(self, asked: _Open, request: Request, answer: Reply | NotAuditedError) -> None:
        if isinstance(answer, Reply):
            charged = _size(request)
            read = answer.prompt_tokens or charged
            written = answer.completion_tokens or estimate_tokens(answer.text)
            counts = {
                "input tokens": read,
                "output tokens": written,
                "tokens read from the prompt cache": answer.cached_tokens,
                "tokens written to the prompt cache": answer.cache_write_tokens,
            }
            self._usage.update(+Counter(counts))
            self._context.budget.spent += read + written - charged
        exchange = asked.exchange
        exchange.receive(answer)
        # A failure is no verdict, so the next run asks again.
        if not exchange.request and not exchange.error:
            replies = [asdict(reply) for reply in exchange.replies]
            self._context.cache.put(asked.key, replies, paid=True)

    def _rehearse(self, exchange: Exchange) -> str:
        assert exchange.request is not None
        tokens, destination = _size(exchange.request), self._backend.destination
        self._usage[f"tokens to send to {destination}"] += tokens
        if exchange.sequel:
            self._usage["more estimated for verification"] += round(tokens * exchange.sequel)
        names = ", ".join(dict.fromkeys(line.name for line in exchange.lines))
        return (
            f"dry run: would send {names}, about {tokens:,} tokens, "
            f"to {self._settings.model} at {destination}"
        )


def _size(request: Request) -> int:
    return request_tokens(request.system, request.user)


def _combined(source: Source, audits: Sequence[Audit]) -> Audit:
    findings: list[Finding] = []
    found = (finding for audit in audits for finding in audit.findings)
    for finding in sorted(found, key=lambda each: each.severity is not Severity.ERROR):
        if not any(repeats(finding, earlier) for earlier in findings):
            findings.append(finding)
    return Audit(
        source,
        findings,
        _distinct(audit.errors for audit in audits),
        _distinct(audit.notes for audit in audits),
        tuple(call for audit in audits for call in audit.transcript),
    )


def _distinct(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(each for texts in lists for each in texts))


def _require_python(source: Source, project: Project) -> None:
    """A model would pass a module that cannot run."""
    if not source.prose and not all(parse(cell.code) for cell in source.cells):
        # libcst is slow to import, but it knows newer syntax, and its errors are the gate's.
        project.parse(source)
