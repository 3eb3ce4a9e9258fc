"""The limit: a Flask app that reads the body and sends a fixed answer, in podplacer's own gunicorn."""

import sys
from pathlib import Path

from gevent import monkey


def main(port: str, cert_dir: str, answer: str) -> None:
    monkey.patch_all()

    import flask

    from webhook.server import master
    from webhook.server.tls import ServingCertificate
    from webhook.server.worker import Site

    app, body = flask.Flask(__name__, static_folder=None), answer.encode()

    @app.post("/mutate")
    def mutate() -> flask.Response:
        flask.request.get_data()
        return flask.Response(body, content_type="application/json")

    master.run(lambda: Site(app, ServingCertificate(Path(cert_dir))), "127.0.0.1", int(port), workers=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
