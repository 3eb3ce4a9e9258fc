"""The part of a PlacementPolicy that holds in every tier: CCE's simple rules, and the plain pod fields."""

from collections.abc import Iterator
from itertools import combinations

from msgspec import field

from webhook.model.affinity import (
    Affinity,
    NodeAffinity,
    PodAffinity,
    PodAffinityTerm,
    SpreadConstraint,
    WeightedPodAffinityTerm,
)
from webhook.model.base import Value
from webhook.model.errors import InvalidError, quote
from webhook.model.names import HOSTNAME, ZONE
from webhook.model.nodeset import ANYWHERE, NodeSet, describe, intersection, overlap
from webhook.model.plan import Rules
from webhook.model.selectors import LabelSelector, Requirement, Term, term_of
from webhook.model.taints import Toleration
from webhook.rules import syntax
from webhook.rules.neighbours import contradiction
from webhook.rules.pod_fields import check_pod_fields

MAX_NAMES = 64
MAX_WORKLOAD_RULES = 32


class _Choice(Value, frozen=True):
    among: tuple[str, ...] = field(default=(), name="in")
    not_in: tuple[str, ...] = ()


class _WorkloadRule(Value, frozen=True):
    near: dict[str, str] | None = None
    apart: dict[str, str] | None = None
    topology_key: str = HOSTNAME
    weight: int | None = None


class RulesSpec(Value, frozen=True):
    zones: _Choice = _Choice()
    nodes: _Choice = _Choice()
    workloads: tuple[_WorkloadRule, ...] = ()
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity = Affinity()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()


def compile_rules(spec: RulesSpec) -> Rules:
    _check(spec)
    near = _neighbours(spec.affinity.pod_affinity, [(rule.near, rule) for rule in spec.workloads])
    apart = _neighbours(spec.affinity.pod_anti_affinity, [(rule.apart, rule) for rule in spec.workloads])
    if clash := contradiction(near, apart):
        raise InvalidError("spec.workloads" if spec.workloads else "spec.affinity", f"{clash}; remove one")
    preferred = (spec.affinity.node_affinity or NodeAffinity()).preferred
    spread = spec.topology_spread_constraints
    return Rules(spec.node_selector, _required(spec), preferred, spec.tolerations, near, apart, spread)


def rule_warnings(spec: RulesSpec) -> Iterator[str]:
    for name, choice in ("zones", spec.zones), ("nodes", spec.nodes):
        if choice.among and choice.not_in:
            yield (
                f"spec.{name}: in and notIn are alternatives, so this allows all {name} but those in notIn; "
                "to allow only those in `in`, remove notIn"
            )


def _required(spec: RulesSpec) -> NodeSet:
    affinity = (spec.affinity.node_affinity or NodeAffinity()).required
    parts = {
        "spec.nodeSelector": (term_of(spec.node_selector),),
        "spec.zones": _zones(spec.zones),
        "spec.nodes": _nodes(spec.nodes),
        "spec.affinity.nodeAffinity": affinity.node_selector_terms if affinity else ANYWHERE,
    }
    for (path, nodes), (other_path, others) in combinations(parts.items(), 2):
        if not overlap(nodes, others):
            raise InvalidError(
                other_path, f"({describe(others)}) contradicts {path} ({describe(nodes)}); change one"
            )
    required = ANYWHERE
    for nodes in parts.values():
        required = intersection(required, nodes)
    if not required:
        given = " and ".join(path for path, nodes in parts.items() if nodes != ANYWHERE)
        raise InvalidError("spec", f"no node can meet {given} at once; change one")
    return required


def _zones(choice: _Choice) -> NodeSet:
    options = ("In", choice.among), ("NotIn", choice.not_in)
    terms = tuple(Term((Requirement(ZONE, operator, zones),)) for operator, zones in options if zones)
    return terms or ANYWHERE


def _nodes(choice: _Choice) -> NodeSet:
    """The nodes that a rule names. It matches the name field, since the hostname label may differ."""
    terms = [Term((), (Requirement("metadata.name", "In", (name,)),)) for name in choice.among]
    if choice.not_in:
        terms.append(
            Term((), tuple(Requirement("metadata.name", "NotIn", (name,)) for name in choice.not_in))
        )
    return tuple(terms) or ANYWHERE


def _neighbours(
    plain: PodAffinity | None, rules: list[tuple[dict[str, str] | None, _WorkloadRule]]
) -> PodAffinity | None:
    required, preferred = (list(plain.required), list(plain.preferred)) if plain else ([], [])
    for labels, rule in rules:
        if labels:
            term = PodAffinityTerm(rule.topology_key, LabelSelector(labels))
            if rule.weight is None:
                required.append(term)
            else:
                preferred.append(WeightedPodAffinityTerm(rule.weight, term))
    return PodAffinity(tuple(required), tuple(preferred)) if required or preferred else None


def _check(spec: RulesSpec) -> None:
    _check_choices(spec)
    syntax.check_length(spec.workloads, MAX_WORKLOAD_RULES, "spec.workloads")
    for index, rule in enumerate(spec.workloads):
        _check_workload_rule(rule, f"spec.workloads[{index}]")
    check_pod_fields(spec.node_selector, spec.tolerations, spec.affinity, spec.topology_spread_constraints)


def _check_choices(spec: RulesSpec) -> None:
    for name, choice, check in (
        ("zones", spec.zones, syntax.check_value),
        ("nodes", spec.nodes, syntax.check_name),
    ):
        for side, values in ("in", choice.among), ("notIn", choice.not_in):
            syntax.check_length(values, MAX_NAMES, f"spec.{name}.{side}")
            for index, value in enumerate(values):
                check(value, f"spec.{name}.{side}[{index}]")
        if both := sorted(set(choice.among) & set(choice.not_in)):
            raise InvalidError(
                f"spec.{name}", f"{quote(both[0])} is listed under both in and notIn; keep one"
            )


def _check_workload_rule(rule: _WorkloadRule, path: str) -> None:
    if bool(rule.near) == bool(rule.apart):
        raise InvalidError(path, "give exactly one of near and apart, with at least one pod label")
    syntax.check_labels(rule.near or {}, f"{path}.near")
    syntax.check_labels(rule.apart or {}, f"{path}.apart")
    syntax.check_key(rule.topology_key, f"{path}.topologyKey")
    syntax.check_range(rule.weight, 1, 100, f"{path}.weight")
