"""A scripted model server on loopback that speaks the protocols of OpenAI, Gemini and Claude."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Says:
    """A well-formed response that carries the model's text."""

    text: str | None = '{"findings": []}'
    finish: str = "stop"
    prompt_tokens: int = 700


@dataclass
class Http:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


TRICKLE = "keep the connection alive with blank lines, and never answer"
HANG_UP = "close the connection without a word"


def finds(*findings):
    return Says(json.dumps({"findings": findings}))


def rules(*grades, trace=()):
    verdicts = [
        {"number": number, "trace": trace, "reason": "I followed it.", "verdict": grade}
        for number, grade in enumerate(grades, start=1)
    ]
    return Says(json.dumps({"verdicts": verdicts}))


def fails(status, message, headers=None, **fields):
    return Http(status, {"error": {"message": message, "code": status, **fields}}, headers or {})


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def gemini(self):
        return "contents" in self.body

    @property
    def claude(self):
        return "system" in self.body

    @property
    def system(self):
        if self.claude:
            return self.body["system"][0]["text"]
        if self.gemini:
            return self.body["systemInstruction"]["parts"][0]["text"]
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        if self.gemini:
            return self.body["contents"][0]["parts"][0]["text"]
        return self.body["messages"][-1]["content"]

    @property
    def cap(self):
        if self.gemini:
            return self.body["generationConfig"]["maxOutputTokens"]
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._steps = [Says()]

    def script(self, *steps):
        """Each step answers one call, and the last all the rest. A function is given the call."""
        self._steps = list(steps)

    def respond(self, call):
        with self._lock:
            self.calls.append(call)
            step = self._steps.pop(0) if len(self._steps) > 1 else self._steps[0]
        return step(call) if callable(step) else step


@contextmanager
def serving():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        step = self.server.respond(call)
        if isinstance(step, Says):
            step = Http(
                200, (_gemini if call.gemini else _claude if call.claude else _openai)(step)
            )
        with suppress(ConnectionError):
            if step is TRICKLE:
                self._begin(Http(200))
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b"\n")
            elif step is not HANG_UP:
                self._begin(step)
                body = step.body if isinstance(step.body, str | bytes) else json.dumps(step.body)
                self.wfile.write(body.encode() if isinstance(body, str) else body)

    def _begin(self, step):
        self.send_response(step.status)
        for name, value in {"Content-Type": "application/json", **step.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def _openai(says):
    message = {"role": "assistant", "content": says.text}
    return {
        "model": "served-model",
        "choices": [{"index": 0, "message": message, "finish_reason": says.finish}],
        "usage": {"prompt_tokens": says.prompt_tokens, "completion_tokens": 30},
    }


def _claude(says):
    finish = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}[says.finish]
    text = [] if says.text is None else [{"type": "text", "text": says.text}]
    return {
        "model": "served-model",
        "content": [{"type": "thinking", "thinking": "{Let me see.}"}, *text],
        "stop_reason": finish,
        "usage": {"input_tokens": says.prompt_tokens, "output_tokens": 30},
    }


def _gemini(says):
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[says.finish]
    parts = [] if says.text is None else [{"text": says.text}]
    return {
        "modelVersion": "served-model",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": says.prompt_tokens,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 10,
        },
    }
