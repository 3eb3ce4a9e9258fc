"""The labels that other webhooks gave a pod. We run after them, and policies match those it came with."""

import msgspec

from webhook.model import names
from webhook.model.base import ObjectMeta, Value
from webhook.model.decode import decode

_ALWAYS_READ = frozenset({*names.PLACEMENT_LABELS, names.TIER_LABEL})


class _MetadataFields(Value, frozen=True):
    labels: dict[str, object] = msgspec.field(default={}, name="f:labels")


class _Fields(Value, frozen=True):
    metadata: _MetadataFields = msgspec.field(default=_MetadataFields(), name="f:metadata")


class _Manager(Value, frozen=True):
    fields: _Fields = msgspec.field(default=_Fields(), name="fieldsV1")


class _Metadata(Value, frozen=True):
    managed_fields: tuple[_Manager, ...] = ()


class _Object(Value, frozen=True):
    metadata: _Metadata = _Metadata()


def added_labels(raw: msgspec.Raw, metadata: ObjectMeta) -> dict[str, str]:
    """The labels that the pod's creator did not write.

    The API server lists the creator's fields in managedFields before it calls any webhook.
    """
    # A pod with a uid is a stored one in a dry run, and its labels may have been edited in the file.
    managers = () if metadata.uid else decode(raw, _Object).metadata.managed_fields
    if not managers:
        return {}
    written = {key.removeprefix("f:") for manager in managers for key in manager.fields.metadata.labels}
    written |= _ALWAYS_READ
    return {key: value for key, value in metadata.labels.items() if key not in written}
