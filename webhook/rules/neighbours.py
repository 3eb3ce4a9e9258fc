"""Pod affinity and anti-affinity that can never both be met."""

from webhook.model.affinity import PodAffinity, PodAffinityTerm
from webhook.model.names import HOSTNAME
from webhook.model.nodeset import joined
from webhook.model.selectors import LabelSelector, Term, term_of
from webhook.model.term_index import indexed, positions


def contradiction(near: PodAffinity | None, apart: PodAffinity | None) -> str:
    """Describes a required affinity that a required anti-affinity makes impossible, if there is one."""
    if not (near and apart):
        return ""
    shunning = [term for term in apart.required if term.label_selector]
    index = indexed(tuple(_pods(term.label_selector) for term in shunning))
    for wanted in (term for term in near.required if term.label_selector):
        for shunned in map(shunning.__getitem__, positions(index.holding(_pods(wanted.label_selector)))):
            if _clash(wanted, shunned):
                return (
                    f"near ({_pods(wanted.label_selector)}, by {wanted.topology_key}) contradicts "
                    f"apart ({_pods(shunned.label_selector)}, by {shunned.topology_key})"
                )
    return ""


def _clash(wanted: PodAffinityTerm, shunned: PodAffinityTerm) -> bool:
    """Whether two terms conflict, given that the anti-affinity selects every pod that the affinity does."""
    # Pods on one host share every other domain too.
    same_place = wanted.topology_key in (shunned.topology_key, HOSTNAME)
    same_namespaces = (wanted.namespaces, wanted.namespace_selector) == (
        shunned.namespaces,
        shunned.namespace_selector,
    )
    narrowed_later = shunned.match_label_keys or shunned.mismatch_label_keys
    return same_place and same_namespaces and not narrowed_later


def _pods(selector: LabelSelector | None) -> Term:
    selector = selector or LabelSelector()
    return joined(term_of(selector.match_labels), Term(selector.match_expressions))
