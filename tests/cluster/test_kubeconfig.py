"""Merged kubeconfig files, held against real kubectl."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from click.testing import CliRunner

from sandbox.tools import tool
from webhook.cli import main
from webhook.cluster.client import Client
from webhook.cluster.errors import KubeconfigError
from webhook.cluster.kubeconfig import find_access


def config(name, server="", *, current=None, namespace=None):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name if current is None else current,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "clusters": [{"name": name, "cluster": {"server": server or f"https://{name}.invalid"}}],
        "users": [{"name": name, "user": {"token": f"token-for-{server or name}"}}],
    }


STAGING = config("staging")
FILES = {
    "staging": yaml.safe_dump(STAGING).encode(),
    "prod": yaml.safe_dump(config("prod", namespace="shop")).encode(),
    "same-names": yaml.safe_dump(config("staging", "https://other.invalid", namespace="other")).encode(),
    "no-current": yaml.safe_dump(config("idle", current="")).encode(),
    "only-current": b"current-context: prod\n",
    "empty": b"",
    "comment": b"# nothing yet\n",
    "nulls": b"{apiVersion: v1, kind: Config, clusters: null, contexts: null, users: null}",
    "tabs": json.dumps(STAGING, indent="\t").encode(),
    "utf-16": yaml.safe_dump(STAGING).encode("utf-16"),
    "two-documents": yaml.safe_dump_all([STAGING, config("prod")]).encode(),
    "twice": yaml.safe_dump(STAGING | {"clusters": STAGING["clusters"] * 2}).encode(),
    "broken": b"clusters: [",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    tool("kubectl")  # found in the real home's cache
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def kubectls_choice(context):
    command = [tool("kubectl"), "config", "view", "--minify", "--raw", "-ojson", f"--context={context or ''}"]
    result = subprocess.run(command, capture_output=True)
    if result.returncode:
        return None
    view = json.loads(result.stdout)
    namespace = view["contexts"][0]["context"].get("namespace", "default")
    token = f"Bearer {view['users'][0]['user']['token']}"
    return view["current-context"], view["clusters"][0]["cluster"]["server"], namespace, token


def our_choice(context):
    try:
        found = find_access(context)
    except KubeconfigError:
        return None
    return found.context, found.configuration.host, found.namespace, found.credentials.current().authorization


@pytest.mark.parametrize(
    ("files", "context", "chosen"),
    [
        ("staging:prod", None, "staging"),
        ("prod:staging", None, "prod"),
        ("staging:prod", "prod", "prod"),
        ("staging:same-names", None, "staging"),
        ("same-names:staging", None, "staging"),
        ("no-current:prod:staging", None, "prod"),
        ("staging:no-current", None, "staging"),
        ("only-current:staging:prod", None, "prod"),
        ("staging:empty", None, "staging"),
        ("empty:comment:nulls:prod", None, "prod"),
        (":absent:staging::staging:prod", None, "staging"),
        ("~/prod:staging", None, "staging"),
        ("tabs:prod", None, "staging"),
        ("utf-16:prod", None, "staging"),
        ("two-documents", None, "staging"),
        ("no-current", "idle", "idle"),
        ("no-current", None, None),
        ("only-current:staging", None, None),
        ("staging:broken", None, None),
        ("twice", None, None),
    ],
)
def test_the_cluster_is_the_one_that_kubectl_would_use(folder, monkeypatch, files, context, chosen):
    monkeypatch.setenv("KUBECONFIG", files.replace(":", os.pathsep))
    ours = our_choice(context)
    assert ours == kubectls_choice(context)
    assert (ours and ours[0]) == chosen


def test_an_error_names_the_one_file_at_fault(folder, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "staging:broken")
    with pytest.raises(KubeconfigError, match="kubeconfig broken: bad YAML at line 1"):
        Client.connect()


def test_a_plugins_relative_path_starts_at_the_users_own_file(folder, monkeypatch):
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "run"}})
    (folder / "users").mkdir()
    (folder / "users" / "plugin").write_text(f"#!/bin/sh\necho '{credential}'\n")
    (folder / "users" / "plugin").chmod(0o755)
    user = {"name": "staging", "user": {"exec": {"apiVersion": version, "command": "./plugin"}}}
    (folder / "users" / "config").write_text(json.dumps({"users": [user]}))
    monkeypatch.setenv("KUBECONFIG", "users/config:staging")
    assert our_choice(None)[-1] == "Bearer run"


@pytest.mark.parametrize(
    "command", ["release", "uninstall --yes", "register --url=https://localhost --cert-dir=certs"]
)
def test_a_command_that_writes_names_its_context_first(folder, monkeypatch, command):
    asked = set()

    class Refuser(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path.split("/")[1])
            self.send_error(401)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in "staging", "prod":
            (folder / name).write_text(json.dumps(config(name, f"{url}/{name}")))
        monkeypatch.setenv("KUBECONFIG", "staging:prod")
        result = CliRunner().invoke(main, command.split())
        server.shutdown()
    assert result.output.startswith(f"Using the context staging at {url}/staging.\n")
    assert asked == {"staging"}
