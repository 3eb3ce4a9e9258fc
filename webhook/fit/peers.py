"""Which other pods an affinity term or a spread constraint is about."""

from collections.abc import Callable, Iterable, Mapping

from webhook.model.affinity import PodAffinityTerm, SpreadConstraint
from webhook.model.base import ObjectMeta, Value
from webhook.model.selectors import LabelSelector, Requirement

NamespaceLabels = Callable[[str], Mapping[str, str]]
Requirements = tuple[Requirement, ...]


class Peers(Value, frozen=True, cache_hash=True):
    """Selects pods by their labels and their namespace. With no field set, it selects none."""

    labels: Requirements = ()
    namespaces: frozenset[str] = frozenset()
    namespace_selector: Requirements | None = None

    def include(self, pod: ObjectMeta, namespace_labels: NamespaceLabels) -> bool:
        return self._reach(pod.namespace, namespace_labels) and _meet(pod.labels, self.labels)

    def among(self, namespaces: Iterable[str], namespace_labels: NamespaceLabels) -> "Peers":
        """The same pods, in a form that a later change to a namespace's labels leaves alone."""
        if not self.namespace_selector:
            return self
        return Peers(
            self.labels, frozenset(name for name in namespaces if self._reach(name, namespace_labels))
        )

    @property
    def anchor(self) -> Requirement | None:
        """A requirement by which an index can find these pods."""
        return next((requirement for requirement in self.labels if requirement.operator == "In"), None)

    def _reach(self, namespace: str, namespace_labels: NamespaceLabels) -> bool:
        if namespace in self.namespaces:
            return True
        selector = self.namespace_selector
        return selector is not None and (not selector or _meet(namespace_labels(namespace), selector))

    def __str__(self) -> str:
        return "with " + " and ".join(map(str, self.labels)) if self.labels else "of any labels"


class PeerTerm(Value, frozen=True, cache_hash=True):
    topology_key: str
    peers: Peers


def peer_term(term: PodAffinityTerm, owner: ObjectMeta) -> PeerTerm:
    if term.label_selector is None:
        return PeerTerm(term.topology_key, Peers())
    labels = (
        *requirements_of(term.label_selector),
        *_like(owner, term.match_label_keys, "In"),
        *_like(owner, term.mismatch_label_keys, "NotIn"),
    )
    selector = None if term.namespace_selector is None else requirements_of(term.namespace_selector)
    namespaces = term.namespaces or ((owner.namespace,) if selector is None else ())
    return PeerTerm(term.topology_key, Peers(_distinct(labels), frozenset(namespaces), selector))


def spread_term(constraint: SpreadConstraint, owner: ObjectMeta) -> PeerTerm:
    """The pods that a spread counts. Unlike in an affinity term, an empty selector counts none."""
    selector = constraint.label_selector or LabelSelector()
    labels = _distinct((*requirements_of(selector), *_like(owner, constraint.match_label_keys, "In")))
    return PeerTerm(
        constraint.topology_key, Peers(labels, frozenset([owner.namespace])) if labels else Peers()
    )


def requirements_of(selector: LabelSelector) -> Requirements:
    exact = (Requirement(key, "In", (value,)) for key, value in sorted(selector.match_labels.items()))
    return (*exact, *selector.match_expressions)


def _like(owner: ObjectMeta, keys: Iterable[str], operator: str) -> Iterable[Requirement]:
    return (Requirement(key, operator, (owner.labels[key],)) for key in keys if key in owner.labels)


def _distinct(requirements: Requirements) -> Requirements:
    """Drops repeated requirements, which the API server adds as it merges `matchLabelKeys`."""
    return tuple(dict.fromkeys(requirements))


def _meet(labels: Mapping[str, str], requirements: Requirements) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in requirements)
