"""Pods and their constraints, for the tests of the fit model."""

from sandbox import objects
from webhook.model.affinity import REQUIRED
from webhook.model.decode import convert
from webhook.model.pod import Pod

DB = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "zone"}
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"}


def pod(name="web", namespace="shop", status=None, **spec):
    manifest = objects.pod(name, **spec)
    manifest["metadata"] |= {"uid": name, "namespace": namespace}
    return convert(manifest | {"status": status}, Pod)


def listens(**port):
    return [{"ports": [{"containerPort": 80, "hostPort": 80, **port}]}]


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
