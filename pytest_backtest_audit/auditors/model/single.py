"""The paper's design: one request for each module, whose quoted findings are errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.auditors.model.backend import Request
from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.chunks import pieces_of, require_room, split
from pytest_backtest_audit.auditors.model.evidence import Span, repeats
from pytest_backtest_audit.auditors.model.exchange import (
    Exchange,
    Located,
    doubted,
    unclassified,
    unquoted,
)
from pytest_backtest_audit.auditors.model.links import Links
from pytest_backtest_audit.auditors.model.listing import Line, read_lines, render, shown_path
from pytest_backtest_audit.auditors.model.outline import Selection, Sheet
from pytest_backtest_audit.auditors.model.replies import Claim, excerpt
from pytest_backtest_audit.auditors.protocol import Audit
from pytest_backtest_audit.findings import Finding, Flaw, NotAuditedError, Severity
from pytest_backtest_audit.sources import Project, Source

# Of each part's room, this much is kept for repeating what its code uses.
_SHARED_ROOM = 1 / 4
_STEPS = 8


class Question(Exchange):
    """After an invented quote the model is asked once more, to correct it."""

    def __init__(self, request: Request, lines: Sequence[Line]) -> None:
        super().__init__(request, lines)
        self.verified: list[Located] = []
        self._invented: list[Claim] = []

    def _read(self, request: Request, text: str) -> None:
        located = self._claims(text)
        known = {(classify(claim.flaw)[0], spans[0]) for claim, spans in self.verified}
        self.verified += [(claim, spans) for claim, spans in located if spans]
        invented = [claim for claim, spans in located if not spans]
        if invented and not self._invented:
            self._invented = invented
            self.request = replace(request, user=f"{request.user}\n\n{prompts.ASK_AGAIN}")
            return
        # Silence corrects nothing: the flaw may be real, and only its quote wrong.
        now = {(classify(claim.flaw)[0], spans[0]) for claim, spans in self.verified}
        corrected = {flaw for flaw, _ in now - known}
        lost = [claim for claim in self._invented if classify(claim.flaw)[0] not in corrected]
        if standing := invented or lost:
            raise NotAuditedError(f"asked twice, {unquoted(standing[0])}")


class SingleReview:
    def __init__(self, source: Source, project: Project, brief: Brief) -> None:
        self.sources = [source]
        self._brief = brief
        settings = brief.settings
        system = prompts.system_prompt(settings.prompt, settings.persona, brief.rules)
        schema = prompts.reply_schema(settings.prompt)
        path = shown_path(source.path, project.root)

        def request(lines: Sequence[Line], *, whole: bool) -> Request:
            user = prompts.user_prompt(render(lines), path, prose=source.prose, whole=whole)
            code = "\n".join(line.text for line in lines)
            return Request(system, user, schema, settings.max_output_tokens, code)

        files = [source] if source.prose else [source, *project.imports(source)]
        shown = {each: read_lines(each, project.root, brief.keys) for each in files}
        everything = [line for lines in shown.values() for line in lines]
        whole = request(everything, whole=True)
        if brief.room_after(whole.system, whole.user, prompts.ASK_AGAIN) >= 0:
            self._questions = [Question(whole, everything)]
        else:
            room = brief.room_for_code(system, request([], whole=False).user, prompts.ASK_AGAIN)
            parts = _parts(shown, room)
            self._questions = [Question(request(part, whole=False), part) for part in parts]

    def exchanges(self) -> Sequence[Exchange]:
        return self._questions

    def conclude(self, source: Source) -> Audit:
        findings: list[Finding] = []
        errors = [question.error for question in self._questions if question.error]
        claims = [each for question in self._questions for each in question.verified]
        kept = [each for each in claims if each[0].certainty >= self._brief.settings.min_confidence]
        for claim, spans in kept:
            flaw, _ = classify(claim.flaw)
            if flaw is None:
                errors.append(unclassified(claim, spans))
                continue
            finding = self._finding(flaw, claim, spans)
            if not any(repeats(finding, earlier) for earlier in findings):
                findings.append(finding)
        notes = doubted(len(claims) - len(kept))
        if (parts := len(self._questions)) > 1:
            notes.append(f"read in {parts} parts, so a flaw that spans two may be missed")
        transcript = [record for question in self._questions for record in question.transcript]
        return Audit(source, findings, errors, notes, transcript)

    def _finding(self, flaw: Flaw, claim: Claim, spans: Sequence[Span]) -> Finding:
        return Finding(
            flaw=flaw,
            rule=flaw.value,
            severity=Severity.ERROR,
            confidence=claim.certainty,
            auditor=self._brief.auditor,
            message=excerpt(claim.explanation, 1000) or flaw.meaning,
            fix=excerpt(claim.fix, 1000),
            evidence=tuple(span.evidence("quoted by the model") for span in spans),
        )


def _parts(shown: dict[Source, list[Line]], room: int) -> Iterator[list[Line]]:
    own_room = int(room * (1 - _SHARED_ROOM))
    sheets = [Sheet(each, lines, own_room // 2) for each, lines in shown.items()]
    require_room(sheets, room)
    links = Links(sheets, lambda _: set(sheets))
    for own in split([piece for sheet in sheets for piece in pieces_of(sheet, own_room)], own_room):
        used = links.around(own.blocks, room - own.tokens, _STEPS, terse=False)
        yield Selection([*own.blocks, *used.blocks]).lines()
