"""Builders of claims, volumes, storage classes and their drivers. Keyword arguments go into the spec."""

from sandbox.objects import deployment
from webhook.model.decode import convert
from webhook.model.storage import STORED_KINDS

HOST, ZONE, REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
OLD_ZONE, OLD_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
DRIVER, NO_PROVISIONER = "disks.example.com", "kubernetes.io/no-provisioner"
ONE_POD = "ReadWriteOncePod"


def storage_class(name="disk", provisioner=NO_PROVISIONER, *, waits=True, zones=(), metadata=None):
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else []
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, **(metadata or {})},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer" if waits else "Immediate",
        "allowedTopologies": topologies,
    }


def claim_spec(class_name="disk", size="1Gi", **spec):
    named = {} if class_name is None else {"storageClassName": class_name}
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **named, **spec}


def claim(name="data", class_name="disk", size="1Gi", *, metadata=None, phase="Pending", **spec):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, **(metadata or {})},
        "spec": claim_spec(class_name, size, **spec),
        "status": {"phase": phase},
    }


def volume(name, class_name="disk", size="1Gi", *, at=(), metadata=None, phase="Available", **spec):
    """`at` are the terms of its node affinity."""
    usual = {"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"], "storageClassName": class_name}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": list(at)}}} if at else {}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, **(metadata or {})},
        "spec": usual | {"csi": {"driver": DRIVER, "volumeHandle": name}} | affinity | spec,
        "status": {"phase": phase},
    }


def csi_node(name, limits):
    """`limits` has the node's drivers, each with how many volumes it attaches there, or None for any."""
    drivers = [
        {"name": driver, "nodeID": name} | ({} if count is None else {"allocatable": {"count": count}})
        for driver, count in limits.items()
    ]
    return _of_csi("CSINode", name, {"drivers": drivers})


def csi_driver(name=DRIVER, **spec):
    return _of_csi("CSIDriver", name, spec)


def attachment(volume_name, node, driver=DRIVER):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return _of_csi("VolumeAttachment", f"{volume_name}-on-{node}", spec)


def _of_csi(kind, name, spec):
    return {"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def where(key, *values):
    return [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]


def uses(*claims):
    return [
        {"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": name}}
        for number, name in enumerate(claims)
    ]


def ephemeral(name="scratch", class_name="disk", **spec):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(class_name, **spec)}}}


def stateful_set(replicas, class_name="disk", size="1Gi", **pod_spec):
    """`web`, whose pods are made together and have the claims `data-web-N`."""
    made = deployment("web", replicas, **pod_spec) | {"kind": "StatefulSet"}
    template = {"metadata": {"name": "data"}, "spec": claim_spec(class_name, size)}
    made["spec"] |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [template]}
    return made


def owned_by(pod_name, uid):
    return [{"apiVersion": "v1", "kind": "Pod", "name": pod_name, "uid": uid, "controller": True}]


def stored(manifest):
    shapes = {resource.kind: shape for resource, shape in STORED_KINDS.items()}
    return convert(manifest, shapes[manifest["kind"]])
