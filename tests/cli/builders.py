"""Manifests that the tests of `simulate` share."""

from sandbox import objects
from tests.world import manifest

HOST = "kubernetes.io/hostname"
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}


def policy(*tiers, kind="PlacementPolicy", **spec):
    return manifest("podplacer.io/v1alpha1", kind, "web", {"selector": {}, "tiers": list(tiers)} | spec)


def workload(kind, name="web", pod_spec=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec or objects.pod_spec()}
    spec = {"template": template} | spec
    group = "batch" if "Job" in kind else "apps"
    return manifest(f"{group}/v1", kind, name, {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec)
