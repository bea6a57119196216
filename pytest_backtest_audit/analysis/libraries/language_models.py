"""Calls to language models, whose answers may come from memory of the future."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.role import Trait
from pytest_backtest_audit.analysis.ledger import Prompt
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Items,
    Mapping,
    Value,
    facts_of,
    text_of,
)

_CHAT_MODELS = (
    "ChatOpenAI AzureChatOpenAI ChatAnthropic ChatGoogleGenerativeAI ChatOllama ChatGroq"
    " ChatDeepSeek GenerativeModel init_chat_model"
)
_PROMPTS = ("messages", "contents", "input", "prompt")


def _leaves(value: Value | None, depth: int = 0) -> list[Value]:
    if isinstance(value, (Items, Mapping)) and depth < 4:
        inner = value.contents.items if isinstance(value, Items) else value.values
        return [leaf for item in inner for leaf in _leaves(item, depth + 1)]
    return [] if value is None else [value]


def _answer(call: Call, model: Value | None, prompt: Value | None) -> Data:
    name = text_of(model)
    named = model.step if isinstance(model, Const) else None
    asked = call.run.step("path: the model is asked here")
    trail = (named._replace(label=f"origin: the model is {name}"), asked) if named else (asked,)
    leaves = _leaves(prompt)
    known = [facts_of(leaf) for leaf in leaves]
    # Only a prompt that we can read whole, and that holds no date or name, is anonymous.
    anonymous = bool(leaves) and all(isinstance(leaf, Const) for leaf in leaves)
    anonymous &= not any(facts.trait in (Trait.DATED, Trait.QUOTING) for facts in known)
    mark = Mark(Taint.MODEL_MEMORY, trail, detail=Prompt(name, anonymous))
    call.run.ledger.prompts.append(mark)
    return Data(Facts(marks=(mark,)))


@method("create generate_content chat complete parse generate", of=ANY)
@method("stream generate_content_stream", of=ANY)
@function(ANY, "create completion acompletion chat generate")
def _request(call: Call) -> Value | None:
    prompt = call.arg(None, *_PROMPTS)
    model = call.arg(None, "model", "engine")
    return _answer(call, model, prompt) if model is not None and prompt is not None else None


@function("requests httpx", "post")
def _posted(call: Call) -> Value | None:
    body = call.kwargs.get("json")
    if not isinstance(body, Mapping) or "model" not in body.slots:
        return None
    prompt = next((body.slots[key] for key in _PROMPTS if key in body.slots), None)
    return _answer(call, body.slots["model"], prompt) if prompt is not None else None


def _named(call: Call, name: Value | None) -> Value:
    model = _answer(call, name, None)
    model.maker = "chat"
    model.members["model"] = name or Const("")
    return model


@function(ANY, _CHAT_MODELS)
@function("vllm", "LLM")
def _chat_model(call: Call) -> Value:
    return _named(call, call.arg(0, "model", "model_name"))


@function("transformers", "pipeline")
def _pipeline(call: Call) -> Value | None:
    generates = call.option(0, "task") == "text-generation"
    return _named(call, call.arg(1, "model")) if generates else None


@method("invoke ainvoke predict generate_content send_message generate chat __call__", of="chat")
def _ask(call: Call) -> Value:
    return _answer(call, call.data.members.get("model"), call.arg(1, *_PROMPTS))
