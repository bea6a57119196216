"""From a model's reply to a decision."""

import json
import math
import re
from typing import Any

from fincad.backtest.agents import ACTIONS, Decision

SCHEMA = {
    "type": "object",
    "properties": {
        "action": {"enum": list(ACTIONS)},
        "quantity": {"type": "integer", "minimum": 0, "maximum": 999_999_999},
        "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
    },
    "required": ["action", "quantity", "confidence"],
    "additionalProperties": False,
}


def parse_decision(reply: str) -> Decision:
    """Read the first JSON object that has an action. Raises ValueError, which asks for a retry."""
    for brace in re.finditer("{", reply):
        try:
            found, _ = json.JSONDecoder().raw_decode(reply, brace.start())
        except ValueError:
            continue
        fields = {key.lower(): value for key, value in found.items()}
        if "action" in fields:
            return _decision(fields)
    raise ValueError("the reply holds no JSON object with an action")


def _decision(fields: dict[str, Any]) -> Decision:
    action: Any = str(fields["action"]).strip().lower()
    quantity = 0 if action == "hold" else _number(fields, "quantity")
    confidence = _number({"confidence": 50} | fields, "confidence")
    return Decision(action, quantity, max(0, min(confidence, 100)))


def _number(fields: dict[str, Any], name: str) -> int:
    try:
        return math.floor(float(str(fields[name]).replace(",", "").removesuffix("%")))
    except (KeyError, ValueError, OverflowError):
        raise ValueError(f"the reply gives no number for the {name}") from None
