"""Limits on a new policy and a new pod. One worker reviews for every tenant, and one loop decides for all.

A stored policy is not held to them: to skip it would lift its caps.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from webhook.model.affinity import Affinity, PodAffinity
from webhook.model.errors import InvalidError
from webhook.model.nodeset import ANYWHERE, implies, joined, meeting
from webhook.model.plan import Plan, Rules
from webhook.model.pod import PodSpec
from webhook.model.selectors import Term, term_of
from webhook.rules.errors import DeniedError

MAX_SPEC_BYTES = 64 * 1024
MAX_CONTAINERS = 256
MAX_PORTS = 1024
MAX_VOLUMES = 1024
MAX_TOLERATIONS = 256
MAX_SPREADS = 16
MAX_NEIGHBOUR_TERMS = 64


class Size(NamedTuple):
    """How many node selector terms, expressions and values there are."""

    terms: int = 0
    expressions: int = 0
    values: int = 0

    def plus(self, other: "Size") -> "Size":
        return Size(
            self.terms + other.terms, self.expressions + other.expressions, self.values + other.values
        )

    def times(self, other: "Size") -> "Size":
        """The size after each of these terms is ANDed with each of the other's."""
        return Size(
            self.terms * other.terms,
            self.expressions * other.terms + other.expressions * self.terms,
            self.values * other.terms + other.values * self.terms,
        )

    def beyond(self, most: "Size") -> str:
        """Describes what exceeds the limit `most`, if anything does."""
        excess = (row for row in zip(self._fields, self, most, strict=True) if row[1] > row[2])
        return next((f"more than {limit:,} node selector {name}" for name, _, limit in excess), "")


MAX_IN_A_POLICY = Size(512, 5000, 16_000)
MAX_IN_A_POD = Size(2048, 10_000, 32_000)


def check_spec(spec: object) -> None:
    """Rejects a spec that is too large, before time is spent on parsing it."""
    if (size := len(msgspec.json.encode(spec))) > MAX_SPEC_BYTES:
        problem = f"has {size:,} bytes as JSON; keep it within {MAX_SPEC_BYTES >> 10} KiB, with shorter lists"
        raise InvalidError("spec", problem)


def check_plan(plan: Plan) -> None:
    rules = plan.rules
    for name, entries, limit in _lists(rules):
        if len(entries) > limit:
            raise InvalidError("spec", f"has {len(entries):,} {name}; keep at most {limit}")
    if excess := _of_plan(plan, _of_tiers(plan)).beyond(MAX_IN_A_POLICY):
        raise InvalidError(
            "spec",
            f"its tiers, each with its rules, need {excess}; "
            "tell pools apart by the values of one label, list fewer, or name fewer nodes",
        )


def check_pod(spec: PodSpec, plan: Plan) -> None:
    """Rejects a pod that is too large with what the plan adds, whether or not it has that already."""
    for name, count, limit in _counts(spec, plan.rules):
        if count > limit:
            raise DeniedError(f"the pod has {count:,} {name}; podplacer places none with more than {limit:,}")
    if (spec.affinity or spec.node_selector) and (excess := _excess(spec, plan)):
        raise DeniedError(
            f"with its placement rules the pod would need {excess}; "
            "merge or shorten its own terms, or use fewer tiers"
        )


def _counts(spec: PodSpec, rules: Rules) -> Iterable[tuple[str, int, int]]:
    containers = spec.containers + spec.init_containers
    yield "containers", len(containers), MAX_CONTAINERS
    yield "ports", sum([len(container.ports) for container in containers]), MAX_PORTS
    yield "volumes", len(spec.volumes), MAX_VOLUMES
    affinity = spec.affinity or Affinity()
    own = Rules(
        tolerations=spec.tolerations,
        near=affinity.pod_affinity,
        apart=affinity.pod_anti_affinity,
        spread=spec.topology_spread_constraints,
    )
    for (name, entries, limit), (_, added, _) in zip(_lists(own), _lists(rules), strict=True):
        if len(entries) > limit:
            yield name, sum(entry not in added for entry in entries), limit


def _lists(rules: Rules) -> list[tuple[str, Sequence[object], int]]:
    sides: Iterable[PodAffinity] = filter(None, (rules.near, rules.apart))
    neighbours = [term for side in sides for term in (*side.required, *side.preferred)]
    return [
        ("tolerations", rules.tolerations, MAX_TOLERATIONS),
        ("topology spread constraints", rules.spread, MAX_SPREADS),
        ("pod affinity and anti-affinity terms", neighbours, MAX_NEIGHBOUR_TERMS),
    ]


def _excess(spec: PodSpec, plan: Plan) -> str:
    rules, affinity, tiers = plan.rules, spec.node_affinity, _of_tiers(plan)
    # A policy that was stored before these limits leaves its pods as much room as a new one does.
    plain = _of_plan(plan, tiers)
    most = Size(*map(max, MAX_IN_A_POD, plain.plus(plain)))
    selector = term_of(rules.node_selector | spec.node_selector)
    total = _size(dict.fromkeys(term.preference for term in affinity.preferred + rules.preferred))
    for own in dict.fromkeys(affinity.required.node_selector_terms if affinity.required else ANYWHERE):
        term = joined(selector, own)
        size = _size([term]).times(tiers)
        if rules.required != ANYWHERE and not (size.beyond(most) or implies(term, rules.required)):
            size = size.times(_size(meeting(term, rules.required) or ANYWHERE))
        total = total.plus(size)
        if total.beyond(most):
            break
    return total.beyond(most)


def _of_plan(plan: Plan, tiers: Size) -> Size:
    preferred = _size([term.preference for term in plan.rules.preferred])
    return _size(plan.rules.required).times(tiers).plus(preferred)


def _of_tiers(plan: Plan) -> Size:
    total = Size()
    for nodes in {tier.nodes for tier in plan.tiers if tier.nodes} or [ANYWHERE]:
        total = total.plus(_size(nodes))
    return total


def _size(terms: Collection[Term]) -> Size:
    counts = [
        len(requirement.values)
        for term in terms
        for requirement in term.match_expressions + term.match_fields
    ]
    return Size(len(terms), len(counts), sum(counts))
