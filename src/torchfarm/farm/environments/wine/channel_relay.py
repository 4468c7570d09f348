"""Serves the conda channel on loopback, from which programs under Wine fetch their Pythons.

Wine refuses a certificate whose revocation it cannot look up, such as a company proxy's. So Linux checks it instead.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
from rattler import Channel

from torchfarm.farm.resolve import conda

_PATIENCE_SECONDS = 180


@contextmanager
def relayed_channel() -> Iterator[str]:
    """Serves the channel, and yields its address, which the machine's other users cannot guess."""
    channel = Channel(conda.channel()).base_url.rstrip("/")
    prefix = f"/{secrets.token_hex()}"

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            address = channel + self.path.removeprefix(prefix)
            try:
                answer = requests.request(self.command, address, timeout=_PATIENCE_SECONDS)
            except requests.RequestException as error:
                return self.send_error(502, type(error).__name__)
            self.send_response(answer.status_code)
            self.send_header("Content-Length", str(len(answer.content)))
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(answer.content)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
