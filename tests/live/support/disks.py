"""Volumes and claims on the real control plane."""

from contextlib import suppress

import pytest

from sandbox.waiting import wait_until
from tests.fit.storage import claim, storage_class, volume


class Disks:
    """A class of volumes that are made by hand. It has the name of the test's namespace."""

    def __init__(self, cluster):
        self.name, self._cluster, self._api = cluster.namespace, cluster, cluster.api
        self._create(storage_class(self.name))

    def add(self, name, at, **spec):
        name = f"{self.name}-{name}"
        self._create(volume(name, self.name, at=at, **spec))
        self._wait_for("PersistentVolume", name, "Available")
        return name

    def bind(self, name, at):
        reserved = self.add(name, at, claimRef={"namespace": self.name, "name": name})
        self._api.create(claim(name, self.name, volumeName=reserved))
        self._wait_for("PersistentVolumeClaim", name, "Bound")

    def _wait_for(self, kind, name, phase):
        """After a conflict the volume controller tries again only in 15 s, or when the object changes."""
        for attempt in range(60):
            with suppress(TimeoutError):
                wait_until(lambda: self._api.get(kind, name)["status"]["phase"] == phase, phase, 0.5)
                return
            self._api.patch(kind, name, {"metadata": {"labels": {"attempt": str(attempt)}}})
        pytest.fail(f"{kind} {name} is not {phase}")

    def _create(self, manifest):
        self._api.create(manifest)
        self._cluster.cleanup.callback(self._api.delete, manifest["kind"], manifest["metadata"]["name"])
