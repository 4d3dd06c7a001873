"""A small internet in a private network namespace: `python world.py LOG COMMAND...` under unshare.

Every name resolves to OUTSIDE, and whatever reaches a server or the resolver is a line in LOG.
"""

import fcntl
import gzip
import json
import os
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import certifi
import trustme

OUTSIDE, SECOND, RESOLVER = "198.51.100.7", "198.51.100.8", "198.51.100.53"
PLACEHOLDER = "11.11.11.11"
SINK_PORT, DEVELOPMENT_PORT = 7000, 6379
LOG = Path(sys.argv[1])
MOVING = cycle([OUTSIDE, SECOND])


def note(line):
    with LOG.open("a") as log:
        log.write(line + "\n")


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def set_up_addresses():
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))
        for number, address in enumerate((OUTSIDE, SECOND, RESOLVER, PLACEHOLDER)):
            request = struct.pack("16sH2x4s16x", b"lo:%d" % number, 2, socket.inet_aton(address))
            fcntl.ioctl(handle, 0x8916, request)
    settings = LOG.with_name("resolv.conf")
    settings.write_text(f"nameserver {os.environ.get('WORLD_RESOLVER', RESOLVER)}\n")
    subprocess.run(["mount", "--bind", settings, "/etc/resolv.conf"], check=True)
    subprocess.run(os.environ.get("WORLD_SETUP", ""), shell=True, check=True)


def resolve(server):
    while True:
        query, client = server.recvfrom(512)
        end = query.index(b"\0", 12) + 5
        name = bytes(c if c > 32 else 46 for c in query[13 : end - 5]).decode()
        note(f"dns {name}")
        answer = b""
        if query[end - 4 : end - 2] == b"\0\1":
            address = next(MOVING) if name.startswith("moving") else OUTSIDE
            answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
        head = query[:2] + struct.pack("!5H", 0x8180, 1, bool(answer), 0, 0)
        server.sendto(head + query[12:end] + answer, client)


def count_datagrams(server):
    while True:
        server.recv(512)
        note("udp")


def count_connections(server):
    while True:
        with server.accept()[0] as client:
            note("tcp {}:{}".format(*client.getsockname()))


class Vendor(BaseHTTPRequestHandler):
    """Answers with the `say` parameter if there is one, and else describes the request."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        note(f"http {self.command} {self.headers['host']}{self.path}")
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        described = {"path": path, "size": len(body), "at": self.connection.getsockname()[0]}
        if path == "/login":
            described |= {"user": {"access_token": "issued-" + "0123456789"}, "total_tokens": 12}
        if path == "/skew":
            described = abs(float(self.headers["x-sent-at"]) - time.time())
        answer = json.dumps(described).encode()
        if "say" in query:
            answer = bytes.fromhex(Path(LOG.with_name(query["say"])).read_text())
        self.send_response(200)
        if "gzip" in self.headers.get("accept-encoding", ""):
            answer = gzip.compress(answer)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", "session=cookie-" + "0123456789abcdef; Path=/")
        self.send_header("X-RateLimit-Remaining", "9")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_GET

    def log_message(self, *args):
        pass


def udp(address, port):
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((address, port))
    return server


def main():
    LOG.write_text("")
    set_up_addresses()
    for address in (RESOLVER, "127.0.0.53"):
        in_background(resolve, udp(address, 53))
    in_background(count_datagrams, udp("0.0.0.0", SINK_PORT))
    for port in (SINK_PORT, DEVELOPMENT_PORT, 25, 465, 587):
        in_background(count_connections, socket.create_server(("0.0.0.0", port)))
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("*.vendor.test").configure_cert(context)
    # Among the machine's own, so that clients have a bundle of the usual size to load.
    bundle = LOG.with_name("bundle.pem")
    bundle.write_bytes(authority.cert_pem.bytes() + Path(certifi.where()).read_bytes())
    for port in (80, 443):
        server = ThreadingHTTPServer(("0.0.0.0", port), Vendor)
        server.handle_error = lambda *_: None
        if port == 443:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        in_background(server.serve_forever)
    trust = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), str(bundle))
    return subprocess.call(sys.argv[2:], env=os.environ | trust | {"WORLD_LOG": str(LOG)})


if __name__ == "__main__":
    sys.exit(main())
