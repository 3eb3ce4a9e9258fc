"""PlacementPool."""

from webhook.model.base import NO_METADATA, ObjectMeta, Value
from webhook.model.decode import Json, convert
from webhook.model.errors import InvalidError
from webhook.model.nodeset import NOWHERE
from webhook.model.plan import Key
from webhook.model.pools import BURST, HYBRID_KEYS, NodeSync, Pool
from webhook.model.selectors import term_of
from webhook.model.taints import Taint, Toleration, toleration_of
from webhook.rules import syntax
from webhook.rules.eligibility import FEATURES

MAX_SELECTOR_LABELS = 16
_OPEN_PREFIXES = ("kubelet.kubernetes.io", "node.kubernetes.io")


class _Spec(Value, frozen=True):
    node_selector: dict[str, str] = {}
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    update_existing_nodes: bool = False
    protect: bool = False
    cannot_run: tuple[str, ...] = ()
    can_run: tuple[str, ...] = ()
    autoscaled: bool = False


class _PlacementPool(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: _Spec = _Spec()


def parse(key: Key, manifest: Json) -> Pool:
    parsed = convert(manifest, _PlacementPool)
    spec = parsed.spec
    syntax.refuse_unknown_fields(manifest.get("spec"), spec, "spec")
    if key.name == "local":
        return _local(spec)
    # The name becomes the value of the tier label.
    syntax.check_value(key.name, "metadata.name")
    _check(spec)
    since = None if spec.update_existing_nodes else parsed.metadata.created
    vendors_keys = HYBRID_KEYS if key.name == "hybrid" else ()
    return Pool(
        key.name,
        (term_of(spec.node_selector),),
        spec.node_selector,
        spec.taints,
        (*map(toleration_of, spec.taints), *spec.tolerations),
        _cannot_run(key.name, spec),
        NodeSync(spec.labels, spec.taints, since, spec.protect, vendors_keys, uid=parsed.metadata.uid),
        spec.autoscaled,
    )


def _local(spec: _Spec) -> Pool:
    if spec != _Spec(autoscaled=spec.autoscaled):
        raise InvalidError(
            "metadata.name",
            "local stands for the nodes of no other pool, and may set only autoscaled; choose another name",
        )
    return Pool("local", NOWHERE, autoscaled=spec.autoscaled)


def _check(spec: _Spec) -> None:
    if not spec.node_selector:
        raise InvalidError(
            "spec.nodeSelector", "is empty, and would take every node; give at least one label"
        )
    syntax.check_length(list(spec.node_selector), MAX_SELECTOR_LABELS, "spec.nodeSelector")
    syntax.check_labels(spec.node_selector, "spec.nodeSelector")
    syntax.check_labels(spec.labels, "spec.labels")
    for key, value in spec.labels.items():
        _check_node_label(key, value, spec)
    for index, taint in enumerate(spec.taints):
        syntax.check_taint(taint, f"spec.taints[{index}]")
        if any(earlier.slot == taint.slot for earlier in spec.taints[:index]):
            raise InvalidError(f"spec.taints[{index}]", f"{taint.slot} is listed twice; keep one")
    syntax.check_tolerations(spec.tolerations, "spec.tolerations")


def _cannot_run(name: str, spec: _Spec) -> frozenset[str]:
    """The features that a pool refuses. `burst` starts from the built-in list, to lose no check."""
    for index, feature in enumerate(spec.cannot_run):
        syntax.check_choice(feature, FEATURES, f"spec.cannotRun[{index}]")
    if spec.can_run and name != BURST.name:
        raise InvalidError(
            "spec.canRun",
            "only the pool named burst has built-in checks to lift; "
            "remove it, and this pool runs whatever its cannotRun leaves out",
        )
    for index, feature in enumerate(spec.can_run):
        syntax.check_choice(feature, sorted(BURST.cannot_run), f"spec.canRun[{index}]")
        if feature in spec.cannot_run:
            raise InvalidError(f"spec.canRun[{index}]", f"{feature} is in spec.cannotRun too; keep it in one")
    return _built_in_checks(name).union(spec.cannot_run).difference(spec.can_run)


def feature_fields(name: str, cannot_run: frozenset[str]) -> Json:
    """The `cannotRun` and `canRun` with which a pool of this name refuses exactly these features."""
    built_in = _built_in_checks(name)
    fields = {"cannotRun": cannot_run - built_in, "canRun": built_in - cannot_run}
    return {field: sorted(features) for field, features in fields.items() if features}


def _built_in_checks(name: str) -> frozenset[str]:
    return BURST.cannot_run if name == BURST.name else frozenset()


def _check_node_label(key: str, value: str, spec: _Spec) -> None:
    if _is_under(key, "kubernetes.io") and key.rpartition("/")[0] not in _OPEN_PREFIXES:
        raise InvalidError(
            f"spec.labels[{key}]",
            f"the prefix kubernetes.io/ is reserved; use {'/ or '.join(_OPEN_PREFIXES)}/, or one of your own",
        )
    if spec.node_selector.get(key, value) != value:
        raise InvalidError(
            f"spec.labels[{key}]", "contradicts spec.nodeSelector, so nodes would leave the pool; remove it"
        )


def check_registration(pool: Pool) -> None:
    """Rejects a label under k8s.io, since NodeRestriction would refuse a Node that we add it to."""
    for key in pool.node_sync.labels if pool.node_sync else ():
        if _is_under(key, "k8s.io") and key not in pool.selector:
            raise InvalidError(
                f"spec.labels[{key}]",
                "the prefix k8s.io/ is reserved, so the pool's nodes could not register; use one of your own",
            )


def _is_under(key: str, domain: str) -> bool:
    return f".{key.rpartition('/')[0]}".endswith(f".{domain}")
