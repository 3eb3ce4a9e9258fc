"""HTTP to the API server: credentials, a timeout on every call, and no retries."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from urllib.parse import urlencode

import msgspec
import urllib3

from webhook.cluster.connections import Connections
from webhook.cluster.credentials import Credentials
from webhook.cluster.errors import ApiError, KubeconfigError, UnreachableError, one_line
from webhook.cluster.impersonation import Impersonation
from webhook.cluster.kubeconfig import Access
from webhook.cluster.memo import Memo

JSON = "application/json"
_MAX_MESSAGE = 500
CREDENTIALS_KEPT_FOR = 1.0


class _Status(msgspec.Struct):
    message: str


class Transport:
    def __init__(self, access: Access, timeout: float, user_agent: str) -> None:
        self.host: str = access.configuration.host
        self.impersonation = access.impersonation
        self._access = access
        self._timeout = timeout
        self._user_agent = user_agent
        self._connections = Connections(access.configuration, access.proxy)
        self._recent_credentials = Memo[Credentials](CREDENTIALS_KEPT_FOR)
        # A server or a controller that has no credentials must fail as it starts.
        self._credentials()

    @property
    def target(self) -> str:
        """Describes the cluster to a user who is about to change it."""
        context = self._access.context
        credentials = f"the context {context}" if context else "this pod's service account"
        user = f" as {self.impersonation.user}" if self.impersonation else ""
        return f"{credentials} at {self.host}{user}"

    def acting_as(self, impersonation: Impersonation) -> "Transport":
        other = copy.copy(self)
        other.impersonation = impersonation
        return other

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] = {},
        body: object = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float | None = None,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """Sends a request, and raises unless it succeeds. A stream's `timeout` is its longest silence."""
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": self._user_agent}
        encoded = urlencode({key: value for key, value in query.items() if value})
        seconds = timeout or self._timeout
        credentials = self._credentials()
        with self.reaching():
            response = self._connections.pool.urlopen(
                method,
                f"{self.host}{path}?{encoded}" if encoded else self.host + path,
                body=None if body is None else msgspec.json.encode(body),
                headers=self._as_whom(headers, credentials),
                timeout=urllib3.Timeout(connect=min(seconds, self._timeout), read=seconds),
                preload_content=not stream,
                redirect=False,
            )
            if response.status == 401:
                self._access.credentials.refused(credentials)
            if response.status >= 300:
                raise _refusal(response)
        return response

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns a failure of the connection into an UnreachableError."""
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            reason, proxy = one_line(error.__cause__ or error), self._access.proxy
            route = f"{self.host} through the proxy {proxy._replace(auth=None)}" if proxy else self.host
            raise UnreachableError(f"no answer from the API server at {route}: {reason}") from error

    def close(self) -> None:
        """Drops the idle connections. A later call opens new ones."""
        self._connections.pool.clear()

    def _as_whom(self, headers: dict[str, str], credentials: Credentials) -> Mapping[str, str]:
        if credentials.authorization:
            headers = headers | {"Authorization": credentials.authorization}
        if self.impersonation:
            return urllib3.HTTPHeaderDict([*headers.items(), *self.impersonation.headers()])
        return headers

    def _credentials(self) -> Credentials:
        return self._recent_credentials.get(None, self._renewed_credentials)

    def _renewed_credentials(self) -> Credentials:
        credentials = self._access.credentials.current()
        # Python's own error for such a header would quote the token.
        if not (credentials.authorization.isascii() and credentials.authorization.isprintable()):
            raise KubeconfigError(
                "the cluster's token has a control character or is not ASCII; get a new one"
            )
        self._connections.present(credentials.certificate)
        return credentials


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        message = msgspec.json.decode(response.data, type=_Status).message
    except msgspec.DecodeError:
        message = response.data[:_MAX_MESSAGE].decode(errors="replace").strip()
    wait = response.headers.get("Retry-After", "")
    return ApiError(response.status, message, float(wait) if wait.isdecimal() else 0.0)
