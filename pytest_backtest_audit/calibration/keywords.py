"""The keyword baseline: the score to be had by matching words, with no reading at all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pytest_backtest_audit.auditors import Audit
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity
from pytest_backtest_audit.sources import Project, Source

NAME = "keyword"
_WORDS = {
    Flaw.LOOKAHEAD_BIAS: r"shift\(\s*-|cent(er|re)|bfill|backfill|future|look.?ahead|tomorrow",
    Flaw.SURVIVORSHIP_BIAS: r"surviv|delist|constituent|member|universe",
    Flaw.DATA_SNOOPING: r"best|argmax|idxmax|grid|optimi[sz]|tun(e|ing)",
    Flaw.FULL_SAMPLE_LEAKAGE: r"fit_transform|scaler|z.?score|normali[sz]|standardi[sz]|quantile",
    Flaw.OVERLAPPING_LABEL_LEAKAGE: r"shuffle|k.?fold|overlap|horizon|purg|embargo",
    Flaw.UNREALISTIC_FILLS_COSTS: r"slippage|commission|fees?\b|cost|\bfill(s|ed)?\b",
    Flaw.REGIME_OVERFIT: r"regime|exclud|crisis|crash|bull|bear",
    Flaw.P_HACKED_RULE: r"p.?val|t.?stat|significan|stop.?loss|variant",
    Flaw.PARAMETRIC_LOOKAHEAD: r"gpt|gemini|claude|llm|language model|cut.?off",
}


class KeywordAuditor:
    """Accuses a file of the class whose words stand on most of its lines, and cites the first."""

    name = NAME
    reads_prose = True

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        for source in sources:
            hits = {flaw: list(_matches(source, words)) for flaw, words in _WORDS.items()}
            flaw = max(hits, key=lambda flaw: len(hits[flaw]))
            share = len(hits[flaw]) / max(1, sum(map(len, hits.values())))
            finding = Finding(
                flaw=flaw,
                rule=flaw.value,
                severity=Severity.ERROR,
                confidence=round(share, 2),
                auditor=NAME,
                message=f"words that go with {flaw} are on {len(hits[flaw])} of the lines",
                fix="Review this line.",
                evidence=tuple(hits[flaw][:1]),
            )
            yield Audit(source, [finding] if hits[flaw] else [])


def _matches(source: Source, words: str) -> Iterator[Evidence]:
    for cell in source.cells:
        for number, line in enumerate(cell.lines, 1):
            if found := re.search(words, line, re.IGNORECASE):
                yield Evidence(source.name, number, number, found.group(), cell.number)
