"""Somebody else's mutating webhook for pods, which runs after ours."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox.objects import pod
from sandbox.waiting import wait_until
from webhook.pki import ca_bundle, ensure_certificates


@contextlib.contextmanager
def other_webhook(api, cert_dir, answer, operation="CREATE", name="other"):
    """`answer(pod)` gives a JSON patch, or a status code with which to refuse. It is in force on entry."""
    called = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            called.set()
            response = {"uid": request["uid"]} | _response(
                [] if request["dryRun"] else answer(request["object"])
            )
            body = json.dumps(
                {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            )
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    ensure_certificates(cert_dir, ["127.0.0.1"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert_dir / "tls.crt", cert_dir / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        api.create(
            _configuration(api.namespace, server.server_port, ca_bundle(cert_dir), operation)
            | {"metadata": {"name": name}}
        )
        try:
            wait_until(lambda: _is_called(api, called), "the other webhook to be called")
            yield
        finally:
            api.delete("MutatingWebhookConfiguration", name)
            server.shutdown()


def _is_called(api, called):
    api.create(pod("probe", labels={"probe": "true"}), dry_run=True)
    return called.is_set()


def _response(answer):
    if isinstance(answer, int):
        return {"allowed": False, "status": {"code": answer, "message": "the other webhook says no"}}
    patch = {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(answer).encode()).decode()}
    return {"allowed": True} | (patch if answer else {})


def _configuration(namespace, port, bundle, operation):
    def hook(name, operation, **more):
        return {
            "name": f"{name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{port}",
                "caBundle": base64.b64encode(bundle).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["pods"]}
            ],
            **more,
        }

    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "other"},
        "webhooks": [
            hook("other", operation),
            hook("probe", "CREATE", objectSelector={"matchLabels": {"probe": "true"}}),
        ],
    }
