"""Which findings are reported, and at what level."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity, UsageError
from pytest_backtest_audit.tables import unknown

MODEL_RULE = "model-review"


def known_ids(auditors: Iterable[Auditor]) -> dict[str, Flaw | None]:
    """Every flaw class and rule, with its class. An auditor may list its own in `rules`."""
    from pytest_backtest_audit.analysis.rules import RULES
    from pytest_backtest_audit.gate.change_rules import CHANGE_RULES
    from pytest_backtest_audit.gate.run_rules import RUN_RULES

    others = [
        MODEL_RULE,
        *CHANGE_RULES,
        *(rule for each in auditors for rule in getattr(each, "rules", ())),
    ]
    ids: dict[str, Flaw | None] = dict.fromkeys(others)
    ids.update({flaw.value: flaw for flaw in Flaw})
    ids.update({rule.id: rule.flaw for rule in (RULES | RUN_RULES).values()})
    return ids


def check_ids(settings: Settings, auditors: Sequence[Auditor]) -> None:
    uses = {"select": settings.select, "ignore": settings.ignore, "levels": tuple(settings.levels)}
    if any(uses.values()):
        known = known_ids(auditors)
        for setting, names in uses.items():
            for name in names:
                if name not in known:
                    raise UsageError(f"{setting}: {unknown('flaw class or rule', name, known)}")
        if (
            auditors
            and all(hasattr(a, "identity") for a in auditors)
            and not model_classes(settings)
        ):
            raise UsageError(
                f"only models are to audit, and the settings leave out `{MODEL_RULE}` or every "
                "class of flaw, so nothing could be found"
            )


def model_classes(settings: Settings) -> tuple[Flaw, ...]:
    return tuple(flaw for flaw in Flaw if is_reported(MODEL_RULE, flaw, settings))


def rule_id(rule: str, flaw: Flaw | None) -> str:
    """A model's finding has its class for a rule, and answers to `MODEL_RULE`."""
    return MODEL_RULE if rule == flaw else rule


def is_reported(rule: str, flaw: Flaw | None, settings: Settings) -> bool:
    """What is said of a rule outranks what is said of its class."""
    for name in (rule_id(rule, flaw), flaw):
        if name in settings.ignore:
            return False
        if name in settings.select:
            break
    else:
        if settings.select:
            return False
    return _level(rule, flaw, settings) != "off"


def _level(rule: str, flaw: Flaw | None, settings: Settings) -> str | None:
    return settings.levels.get(rule_id(rule, flaw)) or settings.levels.get(flaw or "")


def apply_levels(findings: Iterable[Finding], settings: Settings) -> Iterator[Finding]:
    for finding in findings:
        if is_reported(finding.rule, finding.flaw, settings):
            # A class that is set to `error` means its flaws, not what may be one.
            level = _level(finding.rule, None if finding.lead else finding.flaw, settings)
            yield replace(finding, severity=Severity(level or finding.severity))


def merge(findings: Sequence[Finding]) -> list[Finding]:
    """Show one flaw once, in the first auditor's words and at the highest level that any gave."""
    merged: list[Finding] = []
    for finding in dict.fromkeys(findings):
        same = [i for i, kept in enumerate(merged) if _same_flaw(kept, finding)]
        if not same:
            merged.append(finding)
            continue
        index = min(same, key=lambda i: merged[i].lead)
        merged[index] = _as_one(merged[index], finding)
    return merged


def _as_one(kept: Finding, other: Finding) -> Finding:
    if kept.lead and not other.lead and other.severity is Severity.ERROR:
        # The doubt is settled, and a waiver or an entry for the lead must not hide the answer.
        kept, other = other, kept
    others = (*kept.also_found_by, other.auditor, *other.also_found_by)
    return replace(
        kept,
        severity=Severity.ERROR if other.severity is Severity.ERROR else kept.severity,
        notes=tuple(dict.fromkeys((*kept.notes, *other.notes))),
        also_found_by=tuple(name for name in dict.fromkeys(others) if name != kept.auditor),
    )


def _same_flaw(first: Finding, second: Finding) -> bool:
    if first.auditor == second.auditor or first.flaw is not second.flaw:
        return False
    # Two leaks often end at one decision, so sharing a later span is not enough.
    return cites(first, second.evidence[:1]) or cites(second, first.evidence[:1])


def cites(finding: Finding, spans: Collection[Evidence]) -> bool:
    return any(ours.overlaps(theirs) for ours in finding.evidence for theirs in spans)
