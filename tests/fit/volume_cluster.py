"""A small cluster with storage, for the tests of volumes and their drivers."""

from sandbox import objects
from tests.fit.builders import pod
from tests.fit.storage import BIND_COMPLETED, REGION, ZONE, claim, stored, uses
from webhook.fit import Snapshot
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.storage import Storage

WEB = pod(volumes=uses("data"))


class Cluster:
    def __init__(self, *manifests, is_complete=True):
        self.storage = Storage(is_complete=is_complete)
        self.snapshot = Snapshot(lambda _: {}, self.storage)
        for name, zone in ("a", "z1"), ("b", "z2"):
            labels = {ZONE: zone, "zone": zone, REGION: "r1"}
            self.snapshot.put_node(convert(objects.node(name, holds=4, labels=labels), Node))
        self.put(*manifests)

    def put(self, *manifests):
        for each in manifests:
            own = {"namespace": "shop"} if each["kind"] == "PersistentVolumeClaim" else {}
            self.storage.put(stored(each | {"metadata": each["metadata"] | own}))
        self.snapshot.storage_changed()

    def nodes_for(self, asking):
        found = self.snapshot.accepting(self.snapshot.needs(asking), asking.metadata, 2)
        assert {each.name for each in found} == {"a", "b"} - self.snapshot.objections(asking).keys()
        return "".join(sorted(each.name for each in found))


def bound(name="data", metadata=None, **fields):
    return claim(name, metadata={"annotations": BIND_COMPLETED, **(metadata or {})}, volumeName="v", **fields)


def users(count):
    return [pod(f"web-{number}", volumes=uses(f"data-{number}")) for number in range(count)]


def claims(count):
    return [claim(f"data-{number}") for number in range(count)]
