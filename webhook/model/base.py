"""What every Kubernetes object has. Objects declare only the fields that we use."""

from datetime import datetime

import msgspec


class Value(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """An immutable value that is shared freely, so never change a dict inside one."""


class Present(Value, frozen=True):
    """A field of which only the presence matters."""


class OwnerReference(Value, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Value, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        for reference in self.owner_references:
            if reference.controller:
                return reference
        return None

    @property
    def created(self) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0


# The default of every `metadata` field: a patch tells by identity that the field was absent.
NO_METADATA = ObjectMeta()


class Object(Value, frozen=True):
    """Any object, of which only the metadata matters."""

    metadata: ObjectMeta = NO_METADATA
