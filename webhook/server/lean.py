"""Flask, less the work that it does on every request for features that we do not use."""

from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import flask
from flask.sessions import NullSession, SessionInterface
from werkzeug.routing import MapAdapter


class _NoSessions(SessionInterface):
    _session = NullSession()

    def open_session(self, app: flask.Flask, request: flask.Request) -> NullSession:
        return self._session


class LeanFlask(flask.Flask):
    """No sessions, no async views, no static files, and routes that go by path and method alone."""

    session_interface = _NoSessions()

    def __init__(self, name: str) -> None:
        super().__init__(name, static_folder=None)
        self.url_map.merge_slashes = False  # so that no route redirects, which would need the host

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func

    def create_url_adapter(self, request: flask.Request | None) -> MapAdapter | None:
        if request is None:
            return None
        return MapAdapter(self.url_map, "", "/", "", "https", request.path, request.method)


class JsonAnswer(flask.Response):
    """A whole body in answer to a POST, so no header needs correcting and nothing needs closing."""

    def __init__(self, body: bytes) -> None:
        super().__init__(body, content_type="application/json")

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        start_response(self.status, self.headers.to_wsgi_list())
        return self.response  # type: ignore[return-value]
