import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's replies in turn: a message, a status, or a function that returns one of those."""

    def do_GET(self):
        self.send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        if callable(reply):
            reply = reply()
        if isinstance(reply, int):
            self.send(reply, {"error": {"message": "scripted", "code": "scripted"}})
            return
        message = {"role": "assistant", "content": None, **reply}
        finish = message.pop("finish_reason", "tool_calls" if "tool_calls" in message else "stop")
        head = {"id": f"reply-{len(self.server.requests)}", "created": 1, "model": "scripted"}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self.send(200, {**head, "object": "chat.completion", "choices": [choice], "usage": usage})
            return
        head["object"] = "chat.completion.chunk"
        chunks = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas(message)]
        chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append({**head, "choices": [], "usage": usage})
        events = [*map(json.dumps, chunks), "[DONE]"]
        self.send_text(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def send(self, status, body):
        self.send_text(status, "application/json", json.dumps(body))

    def send_text(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def pieces(text):
    return [text[at : at + 4] for at in range(0, len(text or ""), 4)]


def deltas(message):
    yield {"role": "assistant"}
    for key in ("content", "refusal"):
        yield from ({key: piece} for piece in pieces(message.get(key)))
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [{**call, "index": index, "function": {"name": call["function"]["name"]}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


@pytest.fixture
def backend():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.requests, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
