"""What a pod and its owners ask for through labels and annotations."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from webhook.model import names
from webhook.model.base import ObjectMeta, Value
from webhook.model.durations import parse_duration
from webhook.model.errors import InvalidError, quote
from webhook.model.settings import BURST_INPUT, Settings
from webhook.rules.errors import DeniedError

BURST_VALUES = ("enforce", "auto", "localPrefer", "off")
HYBRID_VALUES = ("allow", "require")
_KEYS = frozenset(names.PLACEMENT_LABELS)


class LabelRequest(Value, frozen=True, cache_hash=True):
    """What a pod's labels ask for. It is stored in the pod's notes, so never rename a field."""

    burst: str = ""
    burst_key: str = names.BURST_LABELS[0]
    hybrid: str = ""
    pool: str = ""
    wait_for: float | None = None
    return_after: float | None = None

    @property
    def labels(self) -> dict[str, str]:
        """The labels in force, the one that decides most first."""
        pairs = [(names.POOL_LABEL, self.pool), (names.HYBRID_LABEL, self.hybrid)]
        pairs.insert(2 if self.hybrid == "require" else 1, (self.burst_key, self.burst))
        return {key: value for key, value in pairs if value}

    @property
    def bursts(self) -> bool:
        return self.burst not in ("", "off")

    @property
    def confines(self) -> bool:
        return bool(self.pool) or self.hybrid == "require"

    @property
    def replaces_tiers(self) -> bool:
        return self.bursts or self.confines

    def __str__(self) -> str:
        return " and ".join(f"{key}={value}" for key, value in self.labels.items())


NO_REQUEST = LabelRequest()


class Fence(Value, frozen=True):
    namespace: str
    requested: LabelRequest

    def __str__(self) -> str:
        return f"the fence of namespace {self.namespace} ({self.requested})"


def read_labels(chain: Iterable[ObjectMeta], settings: Settings) -> tuple[LabelRequest, tuple[str, ...]]:
    """Reads the labels of a pod and its owners, where the nearest wins. Also returns warnings."""
    requested = NO_REQUEST
    warnings: list[str] = []
    for metadata in chain:
        if not _KEYS.isdisjoint(metadata.labels):
            requested = _filled(requested, metadata.labels, settings, warnings)
    if requested.bursts and requested.confines:
        raise DeniedError(f"the labels {requested} contradict each other; remove one")
    return requested, tuple(warnings)


def read_timings(requested: LabelRequest, chain: Iterable[ObjectMeta]) -> LabelRequest:
    for metadata in chain:
        annotations = metadata.annotations
        if requested.wait_for is None and names.WAIT_FOR in annotations:
            requested = replace(requested, wait_for=_duration(annotations, names.WAIT_FOR))
        if requested.return_after is None and names.RETURN_AFTER in annotations:
            requested = replace(requested, return_after=_duration(annotations, names.RETURN_AFTER))
    return requested


def read_fence(namespace: ObjectMeta | None, settings: Settings) -> Fence | None:
    """The fence that a Namespace's labels set, if any. Other values of those labels do nothing."""
    if namespace is None or _KEYS.isdisjoint(namespace.labels):
        return None
    labels = namespace.labels
    off = [key for key in burst_keys(settings) if labels.get(key, "").lower() == "off"]
    requested = LabelRequest(
        burst="off" if off else "",
        burst_key=off[0] if off else names.BURST_LABELS[0],
        hybrid="require" if labels.get(names.HYBRID_LABEL, "").lower() == "require" else "",
        pool=labels.get(names.POOL_LABEL, ""),
    )
    return Fence(namespace.name, requested) if requested.labels else None


def burst_keys(settings: Settings) -> Sequence[str]:
    return () if BURST_INPUT in settings.disabled else names.BURST_LABELS


def _filled(
    requested: LabelRequest, labels: Mapping[str, str], settings: Settings, warnings: list[str]
) -> LabelRequest:
    if not requested.burst:
        keys = [key for key in burst_keys(settings) if key in labels]
        values = [_choice(labels, key, BURST_VALUES, warnings) for key in keys]
        if len(set(values)) > 1:
            raise DeniedError(
                f"the labels {keys[0]}={values[0]} and {keys[1]}={values[1]} disagree; keep one"
            )
        if keys:
            requested = replace(requested, burst=values[0], burst_key=keys[0])
    if not requested.hybrid and names.HYBRID_LABEL in labels:
        requested = replace(requested, hybrid=_choice(labels, names.HYBRID_LABEL, HYBRID_VALUES, warnings))
    if not requested.pool and names.POOL_LABEL in labels:
        if not labels[names.POOL_LABEL]:
            raise DeniedError(
                f"the label {names.POOL_LABEL} is empty; give a PlacementPool's name or a pool id"
            )
        requested = replace(requested, pool=labels[names.POOL_LABEL])
    return requested


def _choice(labels: Mapping[str, str], key: str, valid: Sequence[str], warnings: list[str]) -> str:
    written = labels[key]
    if written in valid:
        return written
    for value in valid:
        if value.lower() == written.lower():
            warnings.append(f"the label {key}={written} is read as {value}; write it that way")
            return value
    raise DeniedError(f"the label {key} cannot be {quote(written)}; use one of {', '.join(valid)}")


def _duration(annotations: Mapping[str, str], key: str) -> float:
    try:
        return parse_duration(annotations[key])
    except InvalidError as error:
        raise DeniedError(f"the annotation {key}: {error}") from None
