"""Receivers of notifications on loopback: a web server and a mail server."""

import email
import email.policy
import json
import socket
import socketserver
import ssl
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from servers import HOST

SECRET = "s3cr3tT0ken"
PATIENCE_SECONDS = 90


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hook.tries += 1
        status = hook.answer(body)
        if status == 200:
            hook.received.append(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    """`answer` gives the status for a body. `received` holds those that got a 200."""

    def __init__(self, certificate=None):
        super().__init__((HOST, 0), _Hook)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"{HOST}:{self.server_port}"
        self.url = f"json://{self.address}/{SECRET}"
        self.answer = lambda body: 200
        self.received = []
        self.tries = 0

    def handle_error(self, *_):
        """A sender that was killed has hung up."""

    @property
    def titles(self):
        return [each["title"] for each in self.received]

    def wait_for(self, count):
        """The message of that number."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(self.received) < count:
            assert time.monotonic() < deadline, self.received
            time.sleep(0.02)
        return self.received[count - 1]


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            command = line[:4].upper()
            if command == b"RCPT":
                self.server.recipients.append(line.decode().partition(":")[2].strip("<>\r\n"))
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                mail = email.message_from_bytes(content, policy=email.policy.default)
                self.server.received.append(mail)
            self.wfile.write(b"221 bye\r\n" if command == b"QUIT" else b"250 ok\r\n")


class Mailbox(socketserver.ThreadingTCPServer):
    def __init__(self):
        super().__init__((HOST, 0), _Smtp)
        _, port = self.server_address
        sender = "from=casegraph@shop.test&to=oncall@shop.test"
        self.url = f"mailto://{HOST}:{port}?smtp={HOST}&mode=insecure&{sender}"
        self.received = []
        self.recipients = []


@contextmanager
def _running(server):
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    with server:
        yield server
        server.shutdown()
    thread.join()


@pytest.fixture
def only_loopback(monkeypatch):
    """Whatever a URL says, this process can find no other host, directly or through a proxy."""
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host != HOST:
            raise socket.gaierror(f"The tests do not contact {host}.")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def run_receiver(only_loopback):
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(_running(server))


@pytest.fixture
def webhook(run_receiver):
    return run_receiver(Webhook())
