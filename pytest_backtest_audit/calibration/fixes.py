"""The words that make a proposed fix specific to a flaw class. Generic advice has none."""

from __future__ import annotations

import re

from pytest_backtest_audit.findings import Flaw

# Each pattern matches from the start of a word, in any letter case; `.` stands for a space,
# hyphen or underscore.
_REMEDIES = {
    Flaw.LOOKAHEAD_BIAS: (
        r"lag(s|ged|ging)?\b|shift|delay|trailing|causal|one.sided|ffill|forward.fill|as.?of\b"
        r"|point.in.time|(previous|prior|next|completed|closed|earlier|past) "
        r"(bar|day|row|close|candle|period|week|month|value|data)|already (known|closed|published)"
        r"|(publication|release|filing|announcement) (date|time)|(known|available) (at|by|before)"
        r"|strictly (earlier|before)|bars? later|carry\b.{0,40}\bforward"
        r"|cent(er|re)\s*=\s*false"
    ),
    Flaw.SURVIVORSHIP_BIAS: (
        r"point.in.time|delist|membership|constituent|survivorship.(bias.)?free|as.?of\b|defunct"
        r"|dead\b|bankrupt|listing date|historical universe|eligib|(each|every) rebalanc"
        r"|(closed|merged|failed|removed) (fund|compan|firm|stock|name)"
    ),
    Flaw.DATA_SNOOPING: (
        r"hold.?out|held.out|out.of.sample|walk.forward|nested|validation|untouched|unseen"
        r"|(train|training|formation|development|earlier|selection) "
        r"(set|data|rows|period|window|years|split|sample)|before the (split|test|evaluation)"
    ),
    Flaw.FULL_SAMPLE_LEAKAGE: (
        r"expanding|rolling|trailing|pipeline|(each|every|per|within|inside the) (fold|date)"
        r"|(train|training|formation|earlier|past) (set|data|rows|period|window|fold|split|only)"
        r"|refit|history up to|cross.section|(past|earlier|prior) values|rows before"
    ),
    Flaw.OVERLAPPING_LABEL_LEAKAGE: (
        r"purg|embargo|gaps?\b|non.?overlap|time.?series.?split|(time|chronological) order"
        r"|chronologically|shuffle\s*=\s*false|label.{0,3} horizon"
        r"|(labels?|outcomes?|events?)\b.{0,40}\b(resolved|observed|ended|reach)"
    ),
    Flaw.UNREALISTIC_FILLS_COSTS: (
        r"slippage|commission|spread\b|(bid|ask)\b|fees?\b|(transaction|trading|borrow) cost"
        r"|(charge|deduct|subtract|debit)|next.{0,12}\b(bar|open)|(following|limit|stop) "
        r"(open|price|level)|market impact|participation|volume|basis point|bps\b|net of"
    ),
    Flaw.REGIME_OVERFIT: (
        r"(whole|full|entire|complete) (history|sample|period|range)|bear market|crisis|crises"
        r"|(all|every|multiple|several|different|other) (market )?(regime|period|year|month|cycle)"
        r"|(one|single|same) (set of|setting|parameter)|observable|ex.ante"
        r"|(remove|drop)\b.{0,40}\b(date|exclusion|calendar)|(keep|include|restore)\b.{0,30}"
        r"\b(period|year|month|date)"
    ),
    Flaw.P_HACKED_RULE: (
        r"pre.?(regist|specif|commit|defin|set)|in advance|beforehand|bonferroni|holm\b|benjamini"
        r"|false.discovery|fdr\b|multiple.(test|compar)|deflated|reality check|family"
        r"|(all|every) (the )?(variant|trial|seed|attempt|rule)"
    ),
    Flaw.PARAMETRIC_LOOKAHEAD: (
        r"cut.?off|anonymi[sz]|mask|fincad|(earlier|older) (model|snapshot|checkpoint)"
        r"|trained (only )?(before|on data)|training data ends"
    ),
}


def is_specific(fix: str, flaw: Flaw) -> bool:
    return re.search(rf"\b(?:{_REMEDIES[flaw]})", fix, re.IGNORECASE) is not None
