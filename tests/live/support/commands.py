"""Runs a command that only reads in this process, which saves loading the client each time."""

import json
import re

from click.testing import CliRunner

from sandbox.control_plane import ADMIN
from webhook.cli import main


def run(cluster, *arguments, manifests=(), user=ADMIN):
    env = {"KUBECONFIG": str(cluster.plane.kubeconfig(user)), "COLUMNS": "200"}
    stdin = "\n".join(map(json.dumps, manifests))
    return CliRunner().invoke(main, arguments, stdin, env, catch_exceptions=False)


def lines(result):
    """With their columns closed up."""
    return [" ".join(line.split()) for line in result.stdout.splitlines() if line.strip()]


def account(cluster, *rules):
    """A user with these rights alone, across the cluster."""
    rbac, name = "rbac.authorization.k8s.io", cluster.namespace
    named = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name}}
    subject = {"kind": "ServiceAccount", "name": "default", "namespace": name}
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    cluster.api.create(named | {"kind": "ClusterRole", "rules": list(rules)})
    cluster.api.create(named | {"kind": "ClusterRoleBinding", "roleRef": role, "subjects": [subject]})
    return f"{name}/default"


def reading(groups, *resources):
    return {"apiGroups": groups, "resources": list(resources), "verbs": ["get", "list"]}


class Doctor:
    def __init__(self, cluster):
        self.cluster = cluster

    def __call__(self, *flags):
        """The codes of the findings. `text` has all that was printed."""
        env = {"KUBECONFIG": str(self.cluster.plane.kubeconfig())}
        result = CliRunner().invoke(main, ["doctor", *flags], env=env, catch_exceptions=False)
        self.text = result.stdout
        codes = re.findall(r"(?m)^([a-z-]+): ", result.stdout)
        assert result.exit_code == (1 if codes else 0), result.output
        return codes
