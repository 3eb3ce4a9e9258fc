"""Checks of the scheduling fields of a pod's spec, wherever they are written."""

from collections.abc import Mapping, Sequence

from webhook.model.affinity import (
    PREFERRED,
    REQUIRED,
    Affinity,
    NodeAffinity,
    PodAffinity,
    PodAffinityTerm,
    SpreadConstraint,
)
from webhook.model.errors import InvalidError, quote
from webhook.model.nodeset import MAX_TERMS
from webhook.model.plan import Rules
from webhook.model.selectors import LabelSelector
from webhook.model.taints import Toleration
from webhook.rules import syntax

_IN_THE_SELECTOR = "{} is in the labelSelector too; keep one"


def check_pod_fields(
    node_selector: Mapping[str, str],
    tolerations: Sequence[Toleration],
    affinity: Affinity,
    spread: Sequence[SpreadConstraint],
) -> None:
    syntax.check_labels(node_selector, "spec.nodeSelector")
    syntax.check_tolerations(tolerations, "spec.tolerations")
    _check_node_affinity(affinity.node_affinity or NodeAffinity(), "spec.affinity.nodeAffinity")
    _check_pod_affinity(affinity.pod_affinity or PodAffinity(), "spec.affinity.podAffinity")
    _check_pod_affinity(affinity.pod_anti_affinity or PodAffinity(), "spec.affinity.podAntiAffinity")
    for index, constraint in enumerate(spread):
        _check_spread(constraint, f"spec.topologySpreadConstraints[{index}]")


def check_unmerged_keys(rules: Rules) -> None:
    """Rejects a key that is in both matchLabelKeys and the selector, as the API server would.

    A stored pod has them merged, so `check_pod_fields` cannot ask this.
    """
    selecting: dict[str, SpreadConstraint | PodAffinityTerm] = {
        f"spec.topologySpreadConstraints[{index}]": constraint
        for index, constraint in enumerate(rules.spread)
    }
    for name, affinity in ("podAffinity", rules.near), ("podAntiAffinity", rules.apart):
        selecting |= _terms(affinity or PodAffinity(), f"spec.affinity.{name}")
    for path, selector_holder in selecting.items():
        written = {one.key for one in (selector_holder.label_selector or LabelSelector()).match_expressions}
        for index, key in enumerate(selector_holder.match_label_keys):
            if key in written:
                raise InvalidError(f"{path}.matchLabelKeys", _IN_THE_SELECTOR.format(quote(key)))
            if key in selector_holder.match_label_keys[:index]:
                raise InvalidError(f"{path}.matchLabelKeys", f"{quote(key)} is listed twice; keep one")


def _check_node_affinity(affinity: NodeAffinity, path: str) -> None:
    if affinity.required is not None:
        here = f"{path}.{REQUIRED}.nodeSelectorTerms"
        if not affinity.required.node_selector_terms:
            raise InvalidError(here, "is empty; add a term or remove it")
        syntax.check_length(affinity.required.node_selector_terms, MAX_TERMS, here)
        for index, term in enumerate(affinity.required.node_selector_terms):
            syntax.check_term(term, f"{here}[{index}]")
    for index, preferred in enumerate(affinity.preferred):
        syntax.check_range(preferred.weight, 1, 100, f"{path}.{PREFERRED}[{index}].weight")
        syntax.check_term(preferred.preference, f"{path}.{PREFERRED}[{index}].preference")


def _terms(affinity: PodAffinity, path: str) -> dict[str, PodAffinityTerm]:
    terms = {f"{path}.{REQUIRED}[{index}]": term for index, term in enumerate(affinity.required)}
    for index, weighted in enumerate(affinity.preferred):
        terms[f"{path}.{PREFERRED}[{index}].podAffinityTerm"] = weighted.pod_affinity_term
    return terms


def _check_pod_affinity(affinity: PodAffinity, path: str) -> None:
    for index, weighted in enumerate(affinity.preferred):
        syntax.check_range(weighted.weight, 1, 100, f"{path}.{PREFERRED}[{index}].weight")
    for here, term in _terms(affinity, path).items():
        syntax.check_key(term.topology_key, f"{here}.topologyKey")
        syntax.check_selector(term.label_selector, f"{here}.labelSelector")
        syntax.check_selector(term.namespace_selector, f"{here}.namespaceSelector")
        for name in term.namespaces:
            syntax.check_name(name, f"{here}.namespaces")
            if "." in name or len(name) > 63:
                raise InvalidError(f"{here}.namespaces", f"{quote(name)} cannot be a namespace; correct it")
        for key in set(term.match_label_keys) & set(term.mismatch_label_keys):
            raise InvalidError(
                f"{here}.mismatchLabelKeys", f"{quote(key)} is in matchLabelKeys too; keep one"
            )
        _check_match_label_keys(term.match_label_keys, term.label_selector, f"{here}.matchLabelKeys")
        _check_label_keys(term.mismatch_label_keys, term.label_selector, f"{here}.mismatchLabelKeys")


def _check_spread(constraint: SpreadConstraint, path: str) -> None:
    syntax.check_range(constraint.max_skew, 1, syntax.MAX_COUNT, f"{path}.maxSkew")
    syntax.check_range(constraint.min_domains, 1, syntax.MAX_COUNT, f"{path}.minDomains")
    syntax.check_key(constraint.topology_key, f"{path}.topologyKey")
    actions = ("DoNotSchedule",) if constraint.min_domains else ("DoNotSchedule", "ScheduleAnyway")
    syntax.check_choice(constraint.when_unsatisfiable, actions, f"{path}.whenUnsatisfiable")
    syntax.check_selector(constraint.label_selector, f"{path}.labelSelector")
    _check_match_label_keys(constraint.match_label_keys, constraint.label_selector, f"{path}.matchLabelKeys")
    for name, value in (
        ("Affinity", constraint.node_affinity_policy),
        ("Taints", constraint.node_taints_policy),
    ):
        syntax.check_choice(value or "Honor", ("Honor", "Ignore"), f"{path}.node{name}Policy")


def _check_label_keys(keys: tuple[str, ...], selector: LabelSelector | None, path: str) -> None:
    if keys and selector is None:
        raise InvalidError(path, "needs a labelSelector beside it")
    for key in keys:
        syntax.check_key(key, path)


def _check_match_label_keys(keys: tuple[str, ...], selector: LabelSelector | None, path: str) -> None:
    _check_label_keys(keys, selector, path)
    selector = selector or LabelSelector()
    # A stored pod has one `In` for each key, which the API server put there.
    written = (
        requirement.key
        for requirement in selector.match_expressions
        if (requirement.operator, len(requirement.values)) != ("In", 1)
    )
    for key in {*selector.match_labels, *written}.intersection(keys):
        raise InvalidError(path, _IN_THE_SELECTOR.format(quote(key)))
