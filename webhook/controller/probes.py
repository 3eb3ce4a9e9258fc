"""/healthz, /readyz and /metrics, over plain HTTP."""

import logging
import socket
import threading
from collections.abc import Callable

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.serving import make_server

from webhook.controller.metrics import Metrics


def serve_probes(address: tuple[str, int], metrics: Metrics, is_alive: Callable[[], bool]) -> None:
    app = Flask(__name__)

    @app.get("/healthz")
    @app.get("/readyz")  # a standby is ready too, or a rolling update could never end
    def health() -> tuple[str, int]:
        return ("ok\n", 200) if is_alive() else ("the loop has stalled\n", 503)

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(metrics.registry), content_type=CONTENT_TYPE_LATEST)

    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    # Bound here, because werkzeug would exit by itself where the port is taken.
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    with socket.create_server(address, family=family) as listener:
        server = make_server(*address, app, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
