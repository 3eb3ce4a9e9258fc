"""Sets of nodes, described by ORed terms, and their algebra. Answers hold whatever nodes exist."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from webhook.model.allowed import NOTHING, Allowed, Subject, allowed_by, by_subject
from webhook.model.errors import InvalidError
from webhook.model.exclusions import ways_out
from webhook.model.selectors import Requirement, Term
from webhook.model.term_index import TermIndex, indexed, positions

NodeSet = tuple[Term, ...]

ANYWHERE: NodeSet = (Term(),)
NOWHERE: NodeSet = ()
MAX_TERMS = 256
_MAX_UNSIMPLIFIED = 4 * MAX_TERMS


class Wanted(NamedTuple):
    """The node that an autoscaler is asked for."""

    nodes: NodeSet  # those of a tier
    within: tuple[NodeSet, ...] = ()  # where the pod's spread and volumes allow it


_OPPOSITE = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


def satisfiable(term: Term) -> bool:
    return NOTHING not in by_subject(term).values()


def overlap(first: NodeSet, second: NodeSet) -> bool:
    fewer, more = (first, second) if len(first) <= len(second) else (second, first)
    return any(map(indexed(more).meeting, fewer))


def implies(term: Term, nodes: NodeSet) -> bool:
    """Whether every node of the term is surely in the set."""
    return bool(indexed(nodes).holding(term))


@lru_cache(maxsize=1024)
def is_inside(nodes: NodeSet, others: NodeSet) -> bool:
    """Whether every node of the first set is surely in the second."""
    return all(map(indexed(others).holding, nodes))


def meeting(term: Term, nodes: NodeSet) -> NodeSet:
    """The set's terms that could share a node with this one."""
    return tuple([nodes[at] for at in positions(indexed(nodes).meeting(term))])


def joined(first: Term, second: Term) -> Term:
    return Term(first.match_expressions + second.match_expressions, first.match_fields + second.match_fields)


def conjoin(first: Term, second: Term) -> Term:
    """The first term, with what it lacks of the second appended."""
    known = by_subject(first)
    expressions = [
        requirement
        for requirement in second.match_expressions
        if not _follows(requirement, requirement.key, known)
    ]
    fields = [
        requirement
        for requirement in second.match_fields
        if not _follows(requirement, (requirement.key,), known)
    ]
    return Term((*first.match_expressions, *expressions), (*first.match_fields, *fields))


def intersection(first: NodeSet, second: NodeSet) -> NodeSet:
    first, second = _simplified(first), _simplified(second)
    if ANYWHERE in (first, second):
        return second if first == ANYWHERE else first
    pairs: list[tuple[Term, Term]] = []
    for one in first:
        others = ANYWHERE if implies(one, second) else meeting(one, second)
        pairs += ((one, other) for other in others)
        if len(pairs) > _MAX_UNSIMPLIFIED:
            raise _too_many_terms()
    return _limited(_simplified(tuple([conjoin(one, other) for one, other in pairs])))


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return _simplified(tuple([term for nodes in sets for term in nodes]))


@lru_cache(maxsize=256)
def without(nodes: NodeSet, others: NodeSet) -> NodeSet:
    """The nodes that are not in `others`, whose terms may have no field, `Gt` or `Lt`."""
    if not overlap(nodes, others):
        return nodes
    terms: list[Term] = []
    for term in filter(satisfiable, nodes):
        terms += _outside(term, meeting(term, others))
        if len(terms) > _MAX_UNSIMPLIFIED:
            raise _too_many_terms()
    # The ways out of plain selectors neither repeat nor contradict each other.
    is_plain = len(nodes) == 1 and all(
        requirement.operator == "In" and len(requirement.values) == 1
        for other in meeting(nodes[0], others)
        for requirement in _unsettled(other, nodes[0])
    )
    return tuple(terms) if is_plain else _limited(_simplified(tuple(terms)))


def one_way_out(term: Term, others: NodeSet) -> tuple[Requirement, ...]:
    """Requirements that keep the term's nodes out of `others` without a second term.

    They may exclude more nodes than that.
    """
    left, having, known = indexed(others).meeting(term), _terms_with(others), by_subject(term)
    failed = []
    while left:
        required = others[(left & -left).bit_length() - 1].match_expressions
        for requirement in required:
            if not _follows(requirement, requirement.key, known):
                break
        else:
            requirement = required[0]
        failed.append(requirement)
        left &= ~having[requirement]
    return tuple(map(_negated, failed))


def named_values(nodes: NodeSet, key: str) -> frozenset[str]:
    """The values of the label that the set names, and allows."""
    return frozenset(value for term in nodes for value in _named_by(term, key))


def only_value(nodes: NodeSet, key: str) -> str | None:
    """The value of the label, if the set allows just one."""
    values = named_values(nodes, key)
    is_sure = len(values) == 1 and all(_named_by(term, key) for term in nodes if satisfiable(term))
    return next(iter(values)) if is_sure else None


def describe(nodes: NodeSet) -> str:
    return ", or ".join(map(str, nodes)) or "no node"


def _named_by(term: Term, key: str) -> list[str]:
    on_key = [requirement for requirement in term.match_expressions if requirement.key == key]
    named = (value for requirement in on_key if requirement.operator == "In" for value in requirement.values)
    return [value for value in named if all(requirement.accepts(value) for requirement in on_key)]


def _outside(term: Term, pools: NodeSet) -> list[Term]:
    ways = ways_out([list(_unsettled(pool, term)) for pool in pools], MAX_TERMS)
    if ways is None:
        raise _too_many_terms()
    negated = {requirement: _negated(requirement) for pool in pools for requirement in pool.match_expressions}
    return [
        Term((*term.match_expressions, *map(negated.__getitem__, way)), term.match_fields) for way in ways
    ]


def _unsettled(pool: Term, term: Term) -> Iterator[Requirement]:
    """The pool's requirements that a node of the term could fail."""
    known = by_subject(term)
    return (
        requirement
        for requirement in pool.match_expressions
        if not _follows(requirement, requirement.key, known)
    )


def _terms_with(nodes: NodeSet) -> Mapping[Requirement, int]:
    """For each requirement, the positions of the terms that have it, as bits."""
    found: dict[Requirement, int] = {}
    for position, term in enumerate(nodes):
        for requirement in term.match_expressions:
            found[requirement] = found.get(requirement, 0) | 1 << position
    return found


@lru_cache(maxsize=256)
def _simplified(nodes: NodeSet) -> NodeSet:
    """Drops the terms that add no node to the set. Of equal terms, the first stays."""
    terms = tuple(filter(satisfiable, dict.fromkeys(nodes)))
    if len(terms) < 2:
        return terms
    wider = list(map(TermIndex(terms).holding, terms))
    return tuple(
        term
        for at, term in enumerate(terms)
        if all(other >= at and wider[other] >> at & 1 for other in positions(wider[at]))
    )


def _limited(nodes: NodeSet) -> NodeSet:
    if len(nodes) > MAX_TERMS:
        raise _too_many_terms()
    return nodes


def _too_many_terms() -> InvalidError:
    return InvalidError(
        "spec",
        f"its pools and rules need more than {MAX_TERMS} node selector terms; "
        "tell pools apart by the values of one label, or name fewer nodes",
    )


def _follows(requirement: Requirement, subject: Subject, known: Mapping[Subject, Allowed]) -> bool:
    return subject in known and known[subject].is_within(allowed_by(requirement))


def _negated(requirement: Requirement) -> Requirement:
    return Requirement(requirement.key, _OPPOSITE[requirement.operator], requirement.values)
