"""A stand-in for a chat server, on loopback."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aspectra.llm.endpoint import CONCURRENCY_VARIABLE, KEY_VARIABLE, TIMEOUT_VARIABLE
from aspectra.llm.session import LlmSession


@dataclass
class Request:
    """A received request. `items` are the values of its user message."""

    path: str
    headers: dict
    body: dict
    time: float

    @property
    def items(self):
        return list(json.loads(self.body["messages"][1]["content"]).values())


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.chat_request = Request(self.path, headers, body, time.monotonic())
        with self.server.lock:
            self.server.requests.append(self.chat_request)
            respond = self.server.script.pop(0) if self.server.script else self.server.respond
        with suppress(ConnectionError):  # the client has timed out or cancelled
            respond(self)

    def send_body(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def send_completion(self, content, finish_reason="stop", token_count=100, **message_fields):
        message = {"role": "assistant", "content": content, **message_fields}
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        self.send_body(200, {"choices": [choice], "usage": {"total_tokens": token_count}})

    def send_answers(self, **options):
        answers = map(self.server.answer_item, self.chat_request.items)
        self.send_completion(json.dumps(dict(enumerate(answers, 1))), **options)

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """Each request goes to the next function in `script`, or else to `respond`, which applies `answer_item`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.script = [], []
        self.respond, self.answer_item = ChatHandler.send_answers, lambda item: []
        self.lock, self.stop_event = threading.Lock(), threading.Event()


@contextmanager
def run_server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.stop_event.set()
        server.shutdown()


@pytest.fixture
def start_server(monkeypatch):
    """A function that starts a ChatServer. Its port is part of the cache's keys, but ports may be reused."""
    for variable in (KEY_VARIABLE, TIMEOUT_VARIABLE, CONCURRENCY_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("aspectra.llm.session._CACHE_FILE", f"llm-{time.monotonic_ns()}.sqlite")
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(run_server())


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def create_session(server):
    """A function that returns a new session of `server`, with the current environment variables."""
    return lambda budget=None, model="stand-in": LlmSession.from_parameters(server.url, model, budget)
