"""Holds `simulate` against what the cluster then does. Commands run in this process, which is quicker."""

import json
from collections import Counter

from click.testing import CliRunner

from sandbox import objects
from sandbox.objects import wait_for_spread, where
from webhook.cli import main


def command(cluster, *arguments, manifests=()):
    """Runs podplacer on the cluster, with the manifests in the test's namespace on stdin."""
    here = {"namespace": cluster.namespace}
    stdin = "\n".join(json.dumps(each | {"metadata": each["metadata"] | here}) for each in manifests)
    env = {"KUBECONFIG": str(cluster.plane.kubeconfig())}
    result = CliRunner().invoke(main, arguments, stdin, env, catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    return result


def explained(cluster, pod, *flags):
    """On one line, with the columns closed up."""
    output = command(cluster, "explain", pod["metadata"]["name"], "-n", cluster.namespace, *flags).stdout
    return " ".join(output.split())


def simulated(cluster, *workloads, flags=()):
    arguments = "simulate", "--cluster", "-f", "-", "-o", "json", *flags
    return json.loads(command(cluster, *arguments, manifests=workloads).stdout)["pods"]


def places(simulated_pods):
    return Counter(where({"spec": {"nodeName": each["node"]}}) for each in simulated_pods)


def lands(cluster, workload, expected, flags=()):
    """Creates the workload. Its pods go where expected, and where `simulate` said: returns its answer."""
    name = workload["metadata"]["name"]
    foreseen = [each for each in simulated(cluster, workload, flags=flags) if each["workload"] == name]
    cluster.api.create(workload)
    wait_for_spread(cluster.api, expected, f"app={name}")
    unbound = Counter(pending=expected.get("gated", 0))  # `simulate` gives these no node either
    assert places(foreseen) == Counter({key: n for key, n in expected.items() if key != "gated"}) + unbound
    return foreseen


def place(node_name):
    """Nodes that differ only in their number are alike."""
    return objects.where({"spec": {"nodeName": node_name}})
