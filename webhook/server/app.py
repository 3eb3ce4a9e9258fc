"""The routes. A review that we cannot decide gets an HTTP error, so that the failure policy applies."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import flask
from gunicorn.http.errors import ParseException
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug import exceptions

from webhook import admission
from webhook.admission.response import Response
from webhook.admission.review import (
    MAX_REVIEW_BYTES,
    MalformedReviewError,
    Request,
    decode_review,
    encode_review,
)
from webhook.cluster.errors import ClusterError
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.server.metrics import Metrics

log = logging.getLogger(__name__)

Decide = Callable[[Request, View, Settings], Response]

_ROUTES: dict[str, Decide] = {
    "/mutate": admission.mutate,
    "/validate": admission.validate,
    "/validate-fence": admission.validate_fence,
}
_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"
_FILLING = "the cache of the cluster is not full yet"
# A review waits this long for the cache, which is less than the shortest timeout of our webhooks.
_WAIT_FOR_CACHE = 2.0
_MAX_LOGGED = 320
_OUTCOMES = {500: "error", 503: "unready"}


@dataclass(slots=True)
class Reviewer:
    view: View
    settings: Settings
    metrics: Metrics
    wait_synced: Callable[[float], bool] = lambda _: True
    _synced: bool = False

    def is_ready(self, patience: float = 0) -> bool:
        self._synced = self._synced or self.wait_synced(patience)
        return self._synced

    def answer(self, path: str, decide: Decide) -> flask.Response:
        started, kind, outcome = time.perf_counter(), "", "error"
        try:
            body = _body(flask.request.environ)
            started = time.perf_counter()  # a slow sender is not a slow review
            request = decode_review(body)
            kind = request.kind.kind
            response = self._decide(request, decide)
            answer = flask.Response(encode_review(request, response), content_type=_JSON)
            outcome = response.outcome
            return answer
        except MalformedReviewError as error:
            outcome = "malformed"
            raise exceptions.BadRequest(str(error)) from None
        except exceptions.HTTPException as error:
            outcome = _OUTCOMES.get(error.code or 0, "malformed")
            raise
        finally:
            self.metrics.count(path, kind, outcome, time.perf_counter() - started)

    def _decide(self, request: Request, decide: Decide) -> Response:
        if not self.is_ready(_WAIT_FOR_CACHE):
            raise exceptions.ServiceUnavailable(_FILLING)
        try:
            response = decide(request, self.view, self.settings)
        except ClusterError as error:
            log.error("cannot read the cluster", extra=_fields(request) | {"error": str(error)})
            raise exceptions.InternalServerError(f"cannot read the cluster: {error}") from None
        except Exception:
            log.exception("a review failed", extra=_fields(request))
            raise exceptions.InternalServerError("podplacer failed; its log has the cause") from None
        if response.denial:
            log.info("denied", extra=_fields(request) | {"reason": response.denial})
        return response


def create_app(reviewer: Reviewer) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    for path, decide in _ROUTES.items():
        app.add_url_rule(path, path, partial(reviewer.answer, path, decide), methods=["POST"])

    @app.get("/healthz")
    def healthz() -> flask.Response:
        return _text("ok")

    @app.get("/readyz")
    def readyz() -> flask.Response:
        return _text("ok") if reviewer.is_ready() else _text(_FILLING, 503)

    @app.get("/metrics")
    def metrics() -> flask.Response:
        return flask.Response(reviewer.metrics.exposition(), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(exceptions.HTTPException)
    def refuse(error: exceptions.HTTPException) -> flask.Response:
        response = _text(error.description or error.name, error.code or 500)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response

    return app


def _body(environ: dict[str, Any]) -> bytes:
    """Reads the body straight from gunicorn, which checks its length and ends the stream after it."""
    content_type = environ.get("CONTENT_TYPE", "")
    if content_type != _JSON and content_type.partition(";")[0].strip().lower() != _JSON:
        raise exceptions.UnsupportedMediaType(f"send an AdmissionReview with Content-Type: {_JSON}")
    if int(environ.get("CONTENT_LENGTH") or 0) <= MAX_REVIEW_BYTES:
        try:
            body: bytes = environ["wsgi.input"].read(MAX_REVIEW_BYTES + 1)
        except (OSError, ParseException):
            raise exceptions.BadRequest("the body broke off, or its chunks are malformed") from None
        if len(body) <= MAX_REVIEW_BYTES:
            return body
    raise exceptions.RequestEntityTooLarge(f"a review is at most {MAX_REVIEW_BYTES >> 20} MiB")


def _text(line: str, status: int = 200) -> flask.Response:
    return flask.Response(f"{line}\n".encode(errors="replace"), status, content_type=_TEXT)


def _fields(request: Request) -> dict[str, str]:
    name = f"{request.namespace or ''}/{request.name or ''}"
    fields = {"uid": request.uid, "kind": request.kind.kind, "object": name}
    return {key: text[:_MAX_LOGGED] for key, text in fields.items()}
