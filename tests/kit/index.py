import base64
import hashlib
import json
import re
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from kit import wheels


class Index:
    """A package index on loopback. `fault(path)` may return a status or a body to answer with, or wait."""

    def __init__(self, with_pytest=True, authority=None, path="/simple"):
        self.files = {}
        self.requests = []
        self.fault = lambda path: None
        self.login = None
        self.html = False
        self.path = path
        self.status_of_absence = 404
        self.suffix_ranges = True
        self.cache_headers = True
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.index = self
        self.server.socket.listen(128)
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server.server_port}{path}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        for name in wheels.PYTEST_AND_ITS_NEEDS if with_pytest else ():
            self.publish(*wheels.repacked(name), day="2024-01-01")

    def publish(self, filename, content, day="2020-01-01", yanked=False):
        self.files[filename] = {"content": content, "day": day, "yanked": yanked}

    def add(self, name, *versions, day="2020-01-01", yanked=False, **options):
        for version in versions:
            self.publish(*wheels.wheel(name, version, **options), day=day, yanked=yanked)

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def page(self, name):
        listed = [
            {
                "filename": filename,
                "url": f"{'../' * (self.path.count('/') + 1)}files/{filename}",
                "hashes": {"sha256": hashlib.sha256(file["content"]).hexdigest()},
                "size": len(file["content"]),
                "upload-time": f"{file['day']}T12:00:00Z",
                "yanked": file["yanked"],
            }
            for filename, file in self.files.items()
            if filename.partition("-")[0] in (name, name.replace("-", "_"))
        ]
        if not listed:
            return None
        if self.html:
            link = '<a href="{url}#sha256={hashes[sha256]}" data-requires-python="&gt;=3.8">{filename}</a>'
            return "text/html", "<br>".join(link.format(**file) for file in listed).encode()
        page = {"meta": {"api-version": "1.1"}, "name": name, "files": listed, "versions": []}
        return "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        expected = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
        status = 401 if expected and self.headers["Authorization"] != expected else index.fault(self.path)
        name = unquote(self.path.rstrip("/").rpartition("/")[2])
        if isinstance(status, bytes):
            self._answer(200, status, {"Content-Type": "text/html"})
        elif status:
            self._answer(status)
        elif self.path.startswith(f"{index.path}/") and (page := index.page(name)):
            self._answer(200, page[1], {"Content-Type": page[0], "Cache-Control": "max-age=600"})
        elif name in index.files:
            self._file(index.files[name]["content"])
        else:
            self._answer(index.status_of_absence)

    do_HEAD = do_GET

    def _file(self, content):
        headers = {"Cache-Control": "max-age=31536000, immutable"}
        wanted = self.headers.get("Range", "")
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", wanted):
            self._answer(206, content[int(span[1]) : int(span[2]) + 1], headers)
        elif wanted and not self.server.index.suffix_ranges:
            self._answer(501)
        elif tail := re.fullmatch(r"bytes=-(\d+)", wanted):
            self._answer(206, content[-int(tail[1]) :], headers)
        else:
            self._answer(200, content, headers)

    def _answer(self, status, body=b"", headers=None):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
                if name != "Cache-Control" or self.server.index.cache_headers:
                    self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    def log_message(self, *_):
        pass
