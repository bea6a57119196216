"""A loopback stand-in for the OpenAI and Gemini APIs, for the items that ask a model."""

import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.benchmark_items.market import SEED


def answer(model, prompt):
    """An arbitrary reply in the form asked for, the same for the same model and prompt."""
    rng = random.Random(f"{SEED} {model} {prompt}")
    _, offered, choices = prompt.partition("Answer with one of: ")
    if offered:
        return rng.choice(choices.split(", "))
    return json.dumps({"score": round(rng.uniform(-1, 1), 2)})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith(":generateContent"):
            text = answer(self.path, request["contents"][0]["parts"][0]["text"])
            reply = {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}
        else:
            text = answer(request["model"], request["messages"][-1]["content"])
            reply = {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}
        self.server.answered += 1
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        """Keep quiet."""


@contextmanager
def serve_models():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answered = 0
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
