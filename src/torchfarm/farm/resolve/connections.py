"""HTTP connections to an index, with uv's settings for retries and certificates."""

import os
import ssl
import threading
from http import HTTPStatus
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry


def new_session(retries: int = 3) -> requests.Session:
    session = requests.Session()
    attempts = int(os.environ.get("UV_HTTP_RETRIES") or retries)
    transient = {408, 429, *range(500, 600)} - {HTTPStatus.NOT_IMPLEMENTED}
    retry = Retry(attempts, backoff_factor=0.3, status_forcelist=transient)
    session.mount("http://", HTTPAdapter(max_retries=retry, pool_maxsize=32))
    session.mount("https://", _SharedTrust(max_retries=retry, pool_maxsize=32))
    return session


class _SharedTrust(HTTPAdapter):
    """An adapter that parses the CA bundle once. requests would for each connection, at more than a page's cost."""

    _context: ssl.SSLContext | None = None
    _mutex = threading.Lock()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        with self._mutex:
            if self._context is None:
                bundle = verify if isinstance(verify, str) else requests.utils.DEFAULT_CA_BUNDLE_PATH
                try:
                    self._context = ssl.create_default_context(cafile=bundle)
                except OSError as error:
                    raise requests.exceptions.SSLError(error) from None
                self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # uv accepts proxies' older certificates
        host, pool = super().build_connection_pool_key_attributes(request, True, cert)
        return host, {**pool, "ssl_context": self._context}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Does nothing, since the shared context verifies certificates."""
