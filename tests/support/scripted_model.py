"""A chat server on loopback that gives the replies in its `script`, and keeps its `requests`."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def says(text, finish="stop", **usage):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage}, {}


def gives(code):
    return says(f"<think>```\n{'never mind ' * 99}\n```</think>Here it is.\n```cpp\n{code}\n```\nEnjoy.")


def fails(status, message="", **headers):
    return status, {"error": {"message": message}}, headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = {"path": self.path, "key": self.headers["Authorization"], "time": time.monotonic()}
        self.server.requests.append(request | seen)
        step = self.server.script.pop(0)
        if step == "hang":
            self.rfile.read()
            return
        status, body, headers = step
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.requests, own.script = [], []
        own.flags = ["--endpoint", f"http://127.0.0.1:{own.server_port}/v1", "--model", "scripted"]
        threading.Thread(target=own.serve_forever, args=[0.02]).start()
        yield own
        own.shutdown()
    assert not own.script
