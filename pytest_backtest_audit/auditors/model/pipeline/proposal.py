"""The first request: a model reads a pack, and accuses freely."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_backtest_audit.auditors.model.backend import Request
from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.exchange import Exchange, Located
from pytest_backtest_audit.auditors.model.listing import render, unnumbered
from pytest_backtest_audit.auditors.model.pipeline import prompts
from pytest_backtest_audit.auditors.model.pipeline.diffs import Edit, describe
from pytest_backtest_audit.auditors.model.pipeline.packs import Pack

_MOST_DIFF_TOKENS = 6000


class Proposal(Exchange):
    sequel = 0.6

    def __init__(self, pack: Pack, edits: Sequence[Edit], brief: Brief, *, wanted: bool) -> None:
        own, related = pack.own.lines(abridged=True), pack.related.lines()
        code = render(own, compact=True)
        spare = pack.room - pack.own.tokens - pack.related.tokens
        diff = describe(edits, min(spare, _MOST_DIFF_TOKENS))
        request = Request(
            prompts.proposer(brief.settings.persona, brief.rules),
            prompts.proposal(code, render(related, compact=True) if related else "", diff),
            prompts.proposal_schema(brief.rules),
            brief.settings.max_output_tokens,
            code="\n".join(line.text for line in own),
            # The same code keeps its verdict once it is merged, and when related lines move.
            gist=code + unnumbered(related),
        )
        super().__init__(request, [*own, *related])
        self.wanted = wanted
        self.claims: list[Located] = []

    def _read(self, request: Request, text: str) -> None:
        self.claims = self._claims(text)
