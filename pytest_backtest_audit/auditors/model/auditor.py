"""The auditor that every model provider shares: plan the requests, ask, and keep the replies."""

from __future__ import annotations

import ast
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.auditors.model.backend import Backend, Reply, Request
from pytest_backtest_audit.auditors.model.listing import Line, read_lines, render, shown_path
from pytest_backtest_audit.auditors.model.review import Review
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.model.verdict import conclude
from pytest_backtest_audit.auditors.protocol import Audit, Context
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.secrets import configured_keys
from pytest_backtest_audit.sources import Project, Source

_CACHE_FORMAT = 1
_TEMPLATE_TOKENS = 64  # what a chat template adds around the messages
_SMALLEST_ROOM = 200
_KEPT_TREE_BYTES = 500_000


@dataclass(eq=False)
class _Part:
    key: str
    review: Review
    paths: list[str]
    charged: int = 0


@dataclass(eq=False)
class _Module:
    source: Source
    parts: list[_Part] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return not any(part.review.request for part in self.parts)


class ModelAuditor:
    def __init__(
        self, entry: AuditorSettings, settings: ModelSettings, backend: Backend, context: Context
    ) -> None:
        self.name = entry.name
        self._settings = settings
        self._backend = backend
        self._context = context
        self._system = prompts.system_prompt(settings.prompt, settings.persona)
        self._schema = prompts.reply_schema(settings.prompt)
        self._keys = configured_keys(context.settings)
        self._usage = dict.fromkeys(("calls", "cache hits", "input tokens", "output tokens"), 0)
        # Once set, the cause for which nothing more is sent in this run.
        self._stopped: str | None = None
        wording = prompts.user_prompt("", "", prose=False), prompts.ASK_AGAIN
        self.identity: Mapping[str, str | float | None] = {
            "provider": entry.provider,
            "model": settings.model,
            "prompt": settings.prompt,
            "persona": settings.persona,
            "prompt_digest": cache_key(self._system, self._schema, wording)[:16],
            "temperature": settings.temperature,
            "min_confidence": settings.min_confidence,
            **backend.identity,
        }

    def usage(self) -> Mapping[str, int]:
        return dict(self._usage)

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        waiting: list[_Module] = []
        for source in sources:
            try:
                module = self._plan(source, project)
            except NotAuditedError as error:
                yield Audit(source, errors=[str(error)])
                continue
            if module.finished:
                yield self._conclude(module)
            elif self._context.dry_run:
                yield Audit(source, errors=list(self._describe(module)))
            else:
                waiting.append(module)
        # A follow-up that arises after the backend has drained the queue needs another round.
        while waiting and not self._stopped:
            yield from map(self._conclude, self._ask(waiting))
            waiting = [module for module in waiting if not module.finished]
        for module in waiting:
            for part in module.parts:
                if part.review.request:
                    part.review.abandon(str(self._stopped))
            yield self._conclude(module)

    def _plan(self, source: Source, project: Project) -> _Module:
        prose = source.prose
        sources = [source] if prose else [source, *project.imports(source)]
        files = [(each, read_lines(each, project.root, self._keys)) for each in sources]
        path = shown_path(source, project.root)

        def request(lines: Sequence[Line], *, whole: bool) -> Request:
            user = prompts.user_prompt(render(lines), path, prose=prose, whole=whole)
            code = "\n".join(line.text for line in lines)
            return Request(self._system, user, self._schema, self._settings.max_output_tokens, code)

        everything = [line for _, lines in files for line in lines]
        whole = request(everything, whole=True)
        if self._room_after(whole) >= 0:
            module = _Module(source, [self._part(whole, everything)])
        else:
            from pytest_backtest_audit.auditors.model.chunks import split

            room = self._room_after(request([], whole=False))
            if room < _SMALLEST_ROOM:
                raise NotAuditedError("the instructions leave no room; raise `context-tokens`")
            parts = split(files, project, room, self._backend.count_tokens)
            project.release_trees(_KEPT_TREE_BYTES)
            module = _Module(source, [self._part(request(p, whole=False), p) for p in parts])
        if not prose and not module.finished:
            _require_python(source, project)
        return module

    def _part(self, request: Request, lines: Sequence[Line]) -> _Part:
        """A part whose review is over already if the cache holds its replies."""
        settings = self._settings
        cap = max(self._room_after(request), 0) + 2 * settings.max_output_tokens
        shaping = {key: value for key, value in self.identity.items() if key != "min_confidence"}
        key = cache_key(
            _CACHE_FORMAT, shaping, self._backend.destination, request.user, request.max_tokens
        )
        review = Review(request, lines, cap)
        for reply in self._context.cache.get(key, paid=True) or ():
            if review.request:
                review.receive(Reply(**reply), cached=True)
        if review.request or review.error:
            review = Review(request, lines, cap)
        self._usage["cache hits"] += len(review.replies)
        return _Part(key, review, list(dict.fromkeys(line.name for line in lines)))

    def _ask(self, modules: Sequence[_Module]) -> Iterator[_Module]:
        """Yield each module as its last answer comes."""
        asked = {
            part.review.request: (module, part)
            for module in modules
            for part in module.parts
            if part.review.request
        }
        queue = deque(asked)
        try:
            with closing(self._backend.complete(self._affordable(queue, asked))) as answers:
                for request, answer in answers:
                    module, part = asked.pop(request)
                    self._record(part, answer)
                    if follow_up := part.review.request:
                        # It goes next, while the server still holds its prompt, and so that a
                        # run that stops early has finished what it paid for.
                        asked[follow_up] = module, part
                        queue.appendleft(follow_up)
                    elif module.finished:
                        yield module
        except NotAuditedError as error:
            self._stopped = str(error)

    def _affordable(
        self, queue: deque[Request], asked: Mapping[Request, tuple[_Module, _Part]]
    ) -> Iterator[Request]:
        budget = self._context.budget
        while queue:
            request = queue.popleft()
            _, part = asked[request]
            part.charged = self._size(request)
            if not budget.reserve(part.charged):
                self._stopped = f"stopped by the token budget of {budget.limit:,}"
                return
            self._usage["calls"] += 1
            yield request

    def _record(self, part: _Part, answer: Reply | NotAuditedError) -> None:
        if isinstance(answer, Reply):
            sent = answer.prompt_tokens or part.charged
            written = answer.completion_tokens or self._backend.count_tokens(answer.text)
            self._usage["input tokens"] += sent
            self._usage["output tokens"] += written
            cached = {"read from": answer.cached_tokens, "written to": answer.cache_write_tokens}
            for way, tokens in cached.items():
                if tokens:
                    name = f"tokens {way} the prompt cache"
                    self._usage[name] = self._usage.get(name, 0) + tokens
            self._context.budget.spent += sent + written - part.charged
        review = part.review
        review.receive(answer)
        # A failure is no verdict, so the next run asks again.
        if not review.request and not review.error:
            self._context.cache.put(
                part.key, [asdict(reply) for reply in review.replies], paid=True
            )

    def _describe(self, module: _Module) -> Iterator[str]:
        for number, part in enumerate(module.parts, start=1):
            if request := part.review.request:
                which = f" (part {number} of {len(module.parts)})" if len(module.parts) > 1 else ""
                yield (
                    f"dry run: would send {', '.join(part.paths)}{which}, about "
                    f"{self._size(request):,} tokens, to {self._settings.model} "
                    f"at {self._backend.destination}"
                )

    def _conclude(self, module: _Module) -> Audit:
        reviews = [part.review for part in module.parts]
        return conclude(module.source, reviews, self.name, self._settings.min_confidence)

    def _size(self, request: Request) -> int:
        return self._backend.count_tokens(request.system + request.user) + _TEMPLATE_TOKENS

    def _room_after(self, request: Request) -> int:
        follow_up = self._backend.count_tokens(prompts.ASK_AGAIN)
        return self._settings.prompt_tokens - self._size(request) - follow_up


def _require_python(source: Source, project: Project) -> None:
    """A model would pass a module that cannot run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            for cell in source.cells:
                ast.parse(cell.code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # libcst is slow to import, but it knows newer syntax, and its errors are the gate's.
        project.parse(source)
