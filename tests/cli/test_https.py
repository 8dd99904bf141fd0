"""Downloads over HTTPS, from mirrors on loopback. tests/data has the rest of downloading."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import refusal_of


class Redirector(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(302 if self.server.target else 410)
        self.send_header("Location", self.server.target)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("tls") / "loopback.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    made = subprocess.run([*request.split(), "-keyout", "-"], capture_output=True, check=True)
    file.write_bytes(made.stdout)
    return file


@contextmanager
def mirror(scheme, certificate, target=""):
    with HTTPServer(("127.0.0.1", 0), Redirector) as server:
        server.requests, server.target, server.url = 0, target, f"{scheme}://127.0.0.1:{server.server_port}/"
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def failure_of(url, **variables):
    online = {"PERCEPTILE_OFFLINE": "0", "PERCEPTILE_DATA": "", "XDG_CACHE_HOME": str(Path.cwd())}
    return refusal_of("inspect", "mnist", environment=online | {"PERCEPTILE_MIRRORS": url} | variables)


@pytest.mark.parametrize("start", ["http", "https"])
@pytest.mark.parametrize(("end", "cause", "requests"), [("http", "from HTTPS to", 0), ("https", "410", 1)])
def test_no_redirect_leaves_https(certificate, start, end, cause, requests):
    with (
        mirror(end, certificate) as last,
        mirror("https", certificate, last.url) as middle,
        mirror(start, certificate, middle.url) as first,
        mirror("http", certificate) as proxy,
    ):
        assert cause in failure_of(
            first.url, SSL_CERT_FILE=str(certificate), https_proxy=proxy.url, no_proxy=""
        )
    assert (middle.requests, last.requests) == (1, requests)


def test_an_unknown_certificate_is_refused(certificate):
    with mirror("https", certificate) as server:
        assert "certificate" in failure_of(server.url)
    assert server.requests == 0
