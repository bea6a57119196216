"""Single-stock backtests of a language model or any other agent. Importing this needs no torch."""

from fincad.errors import needing_extra

with needing_extra():
    from fincad.backtest.agents import Agent, Condition, Decision, Observation
    from fincad.backtest.model_agent import ModelAgent
    from fincad.backtest.prompt import Prompt, default_prompt, price_summary
    from fincad.backtest.runs import Result, Rules
    from fincad.backtest.sweep import backtest

__all__ = [
    "Agent",
    "Condition",
    "Decision",
    "ModelAgent",
    "Observation",
    "Prompt",
    "Result",
    "Rules",
    "backtest",
    "default_prompt",
    "price_summary",
]
