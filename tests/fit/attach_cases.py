"""Seeded random CSI volumes for a pod and its neighbours, with a node that attaches only a few."""

from tests.fit import storage
from tests.fit.storage import DRIVER
from tests.fit.volume_cases import THE_POD

# For each in-tree plugin: the driver that replaced it, its field, and the field that names a disk.
IN_TREE = {
    "aws-ebs": ("ebs.csi.aws.com", "awsElasticBlockStore", "volumeID"),
    "azure-disk": ("disk.csi.azure.com", "azureDisk", "diskURI"),
    "cinder": ("cinder.csi.openstack.org", "cinder", "volumeID"),
    "gce-pd": ("pd.csi.storage.gke.io", "gcePersistentDisk", "pdName"),
    "portworx-volume": ("pxd.portworx.com", "portworxVolume", "volumeID"),
}
_COUNTS_ATTACHMENTS_FROM = 32
_AS_A_KUBELET_WRITES = {
    "storage.alpha.kubernetes.io/migrated-plugins": ",".join(f"kubernetes.io/{name}" for name in IN_TREE)
}


class Attached:
    """Gives the pods their volumes. `objects` are what must exist, and `kinds` what the first pod's are like.

    The node runs every driver, because the model refuses one that does not, and the scheduler does not.
    """

    def __init__(self, dice, pod, residents, node):
        self.dice, self.objects, self.kinds = dice, [], []
        self._plugin = dice.choice([each for each in IN_TREE if dice.minor >= 31 or "portworx" not in each])
        self._namespace, self._claims, self._volumes = pod["metadata"]["namespace"], [], []
        for resident in residents:
            resident["metadata"]["namespace"] = self._namespace
            kinds = dice.choices(["csi", "migrated", "unbound", "shared", "inline"], k=dice.randint(0, 2))
            resident["spec"]["volumes"] = [self._use(kind, resident, n) for n, kind in enumerate(kinds)]
        for _ in range(dice.choice([0, 0, 1, 2]) if dice.minor >= _COUNTS_ATTACHMENTS_FROM else 0):
            self._attach(node)
        options = ["csi", "migrated", "unbound", "ephemeral", "shared", "alias"]
        self.kinds = dice.choices(options, k=dice.randint(1, 3))
        pod["spec"]["volumes"] = [self._use(kind, pod, n) for n, kind in enumerate(self.kinds)]
        if dice.maybe(0.95):
            drivers = DRIVER, IN_TREE[self._plugin][0]
            limits = {driver: dice.choice([None, 0, 1, 1, 2, 2, 2, 3, 3, 4]) for driver in drivers}
            csi_node = storage.csi_node(node, limits)
            csi_node["metadata"]["annotations"] = _AS_A_KUBELET_WRITES
            self.objects.append(csi_node)

    def _name(self):
        return f"{self.dice.prefix}-a{len(self.objects)}"

    def _use(self, kind, pod, number):
        name = f"v{number}"
        if kind == "inline":
            return {"name": name} | self._in_tree(f"{pod['metadata']['name']}-{name}")
        if kind == "ephemeral":
            owner = storage.owned_by(pod["metadata"]["name"], THE_POD)
            self._unbound(f"{pod['metadata']['name']}-{name}", ownerReferences=owner)
            return storage.ephemeral(name)
        if kind == "shared" and self._claims:
            claim = self.dice.choice(self._claims)
        elif kind == "unbound":
            claim = self._unbound(self._name())
        elif kind == "alias" and self._volumes:
            claim = self._bound(csi=self.dice.choice(self._volumes)["spec"]["csi"])
        else:
            claim = self._bound(**({"csi": None} | self._in_tree(self._name()) if kind == "migrated" else {}))
        return {"name": name, "persistentVolumeClaim": {"claimName": claim}}

    def _in_tree(self, disk):
        _, field, key = IN_TREE[self._plugin]
        if field == "azureDisk":
            uri = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{disk}"
            return {field: {key: uri, "diskName": disk, "kind": "Managed"}}
        return {field: {key: f"vol-{disk}"}}

    def _unbound(self, name, **metadata):
        provisioner = self.dice.choice([DRIVER, DRIVER, f"kubernetes.io/{self._plugin}"])
        class_name = self._name()
        self.objects.append(storage.storage_class(class_name, provisioner))
        self.objects.append(
            storage.claim(name, class_name, metadata={"namespace": self._namespace, **metadata})
        )
        return name

    def _bound(self, **source):
        name = self._name()
        volume = storage.volume(name, "", claimRef={"namespace": self._namespace, "name": name}, **source)
        metadata = {"namespace": self._namespace, "annotations": storage.BIND_COMPLETED}
        self.objects += volume, storage.claim(name, "", metadata=metadata, volumeName=name)
        self._claims.append(name)
        self._volumes += [volume] if volume["spec"]["csi"] else []
        return name

    def _attach(self, node):
        """Of a volume that a pod uses, on any node, or that no pod uses yet."""
        if not self._volumes or self.dice.maybe(0.5):
            self._bound()
        made = storage.attachment(self.dice.choice(self._volumes)["metadata"]["name"], node)
        self.objects += [] if made in self.objects else [made]
