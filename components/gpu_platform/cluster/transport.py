"""One request to the API server: logging in, trying again, and saying in one line why it failed, with no credential."""

import json
import ssl
import threading
import time
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlencode

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from gpu_platform.cluster import connection
from gpu_platform.cluster.kubeconfig import Access
from gpu_platform.cluster.login import Login, impersonation, log_in
from gpu_platform.cluster.objects import Object
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.core.findings import CannotRunError

JSON = "application/json"


class UnreachableError(CannotRunError):
    """The API server did not answer, or was too busy to. This may heal, so a gate tries again."""


class ApiError(CannotRunError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str, *, resume: str = "") -> None:
        self.status = status
        self.message = message
        """The server's own words."""
        self.resume = resume
        """With status 410, the token that carries on a list whose own token has expired."""
        super().__init__(f"The API server answered {status}: {message}")


class BusyError(ApiError, UnreachableError):
    """The API server kept answering 429 or 5xx."""


@dataclass(frozen=True)
class RetryPolicy:
    """Seconds to keep trying. A server that has answered is probably restarting, and one that never has is absent."""

    first_contact: float = 1.5
    restart: float = 20
    first_pause: float = 0.1


class Transport:
    """Safe to share between threads."""

    def __init__(self, access: Access, retries: RetryPolicy) -> None:
        self._access, self._retries = access, retries
        self._lock = threading.Lock()
        self._session: tuple[Login, urllib3.PoolManager] | None = None
        self._answered = False
        self._headers = [("Accept-Encoding", "gzip"), ("User-Agent", "gpu-platform"), *impersonation(access.user)]
        scheme, _, rest = access.server.partition("://")
        self.server = f"{scheme}://{rest.rpartition('@')[2]}"

    def request(
        self, method: str, path: str, query: Object, body: Any = None, accept: str = JSON, *, best_effort: bool = False
    ) -> bytes:
        """The body of a successful answer. Options that are None are left out. With `best_effort`, it gives up soon."""
        options = urlencode({key: value for key, value in query.items() if value is not None})
        url = f"{self.server}{path}?{options}".removesuffix("?")
        began = time.monotonic()
        first_failure: float | None = None
        for attempt in count():
            pause = min(self._retries.first_pause * 2**attempt, 2)
            try:
                response = self._authorised(method, url, body, accept, 60 if self._answered and not best_effort else 10)
            except (HTTPError, OSError, ValueError) as problem:
                failure: CannotRunError = self._explain(problem)
                # A create that may have arrived is not sent twice.
                safe = method != "POST" or isinstance(problem, ConnectTimeoutError)
                again = safe and isinstance(failure, UnreachableError)
            else:
                if response.status < 300:
                    return response.data
                failure = _refusal(response)
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, min(int(asked), 10)) if asked.isdecimal() else pause
                again = _worth_repeating(method, response.status, attempt)
            first_failure = first_failure or time.monotonic()
            persist = self._answered and not best_effort
            give_up = first_failure + self._retries.restart if persist else began + self._retries.first_contact
            if not again or time.monotonic() + pause > give_up:
                break
            time.sleep(pause)
        raise failure

    def _authorised(self, method: str, url: str, body: Any, accept: str, seconds: int) -> urllib3.BaseHTTPResponse:
        login, timeout = None, urllib3.Timeout(connect=4, read=seconds)
        for _ in range(2):
            login, pool = self._current(refused=login)
            headers = urllib3.HTTPHeaderDict(self._headers, Accept=accept)
            if method == "PATCH":
                headers["Content-Type"] = "application/merge-patch+json"
            if login.authorization:
                headers["Authorization"] = login.authorization
            response = pool.request(method, url, json=body, headers=headers, timeout=timeout, redirect=False)
            self._answered = True
            if response.status != 401:
                return response
        raise self._login_refused()

    def _current(self, refused: Login | None) -> tuple[Login, urllib3.PoolManager]:
        """Threads that meet the same refusal or expiry share one new login."""
        with self._lock:
            old = self._session
            if old and old[0] is not refused and old[0].expires > time.time():
                return old
            try:
                # Like kubectl, send no credential without TLS.
                login = log_in(self._access) if self.server.startswith("https:") else Login()
                same = old and old[0].key_pair == login.key_pair
                self._session = login, old[1] if old and same else connection.pool(self._access, login.key_pair)
            except (AttributeError, TypeError):
                raise CannotRunError("A field of the kubeconfig's user or cluster has the wrong form.") from None
            return self._session

    def _login_refused(self) -> CannotRunError:
        fix = "Log in again, or get a fresh kubeconfig."
        return CannotRunError(f"The cluster at {self.server} refused the login, which may have expired. {fix}")

    def _explain(self, problem: BaseException) -> CannotRunError:
        if isinstance(problem, ValueError):
            return CannotRunError("The kubeconfig's `server`, or the address of its proxy, is not a valid URL.")
        cause = problem
        while deeper := next((x for x in (*cause.args, cause.__cause__) if isinstance(x, BaseException)), None):
            cause = deeper
        if isinstance(cause, ssl.SSLCertVerificationError):
            why, fix = cause.verify_message.rstrip("."), "If the cluster was rebuilt, get a fresh kubeconfig."
            return CannotRunError(f"The certificate of {self.server} is not trusted: {why}. {fix}")
        if isinstance(cause, ssl.SSLError) and any(word in str(cause.reason) for word in ("CERTIFICATE", "UNKNOWN_CA")):
            return self._login_refused()
        said = "it timed out" if isinstance(cause, TimeoutError) else getattr(cause, "strerror", None) or str(cause)
        why = " ".join(said.split())
        return UnreachableError(f"Cannot reach the cluster at {self.server}: {why}. Check the context and the network.")


def _worth_repeating(method: str, status: int, attempt: int) -> bool:
    if status == 500:  # Either a blip in etcd, or a broken webhook that will stay so.
        return method != "POST" and attempt < 2
    return status in (429, 503) or (status in (502, 504) and method != "POST")


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        status = json.loads(response.data)
        message, resume = str(status["message"]), (status.get("metadata") or {}).get("continue", "")
    except (ValueError, KeyError, TypeError):  # Not a Status: a proxy's page, or the answer for an unknown path.
        message, resume = response.reason or "no reason given", ""
    kind = BusyError if response.status == 429 or response.status >= 500 else ApiError
    return kind(response.status, " ".join(redact_text(message).split()), resume=resume)
