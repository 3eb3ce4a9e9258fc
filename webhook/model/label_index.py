"""Finds the nodes of a set by their labels, without a look at each node."""

from collections.abc import Iterator, Mapping

from webhook.model.allowed import Allowed, Subject, by_subject
from webhook.model.nodeset import NodeSet
from webhook.model.term_index import positions


class LabelIndex:
    """Gives each node a bit, and keeps for each label the bits of the nodes that have it."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._positions: dict[str, int] = {}
        self._vacant: list[int] = []
        self._all = 0
        self._by_label: dict[str, dict[str, int]] = {}
        self._with_key: dict[str, int] = {}

    def add(self, name: str, labels: Mapping[str, str]) -> None:
        position = self._positions[name] = self._vacant.pop() if self._vacant else len(self._names)
        self._names[position : position + 1] = [name]
        self._flip(position, labels)

    def remove(self, name: str, labels: Mapping[str, str]) -> None:
        self._vacant.append(self._positions.pop(name))
        self._flip(self._vacant[-1], labels)

    def names_in(self, nodes: NodeSet) -> Iterator[str]:
        left = self._all
        for term in nodes:
            found = left
            for subject, allowed in by_subject(term).items():
                if not (found := found & self._accepted(subject, allowed)):
                    break
            left ^= found
        return map(self._names.__getitem__, positions(self._all ^ left))

    def _accepted(self, subject: Subject, allowed: Allowed) -> int:
        """The bits of the nodes whose label is allowed. Each has one value, so a sum is a union."""
        if not isinstance(subject, str):
            names = filter(allowed.accepts, self._positions) if allowed.between else allowed.values
            listed = sum(1 << self._positions[name] for name in names if name in self._positions)
        elif subject not in self._by_label:
            return self._all if allowed.accepts(None) else 0
        else:
            by_value = self._by_label[subject]
            values = filter(allowed.accepts, by_value) if allowed.between else allowed.values
            absent = self._all ^ self._with_key[subject]
            listed = sum([absent if value is None else by_value.get(value, 0) for value in values])
        return self._all ^ listed if allowed.is_open and not allowed.between else listed

    def _flip(self, position: int, labels: Mapping[str, str]) -> None:
        bit = 1 << position
        self._all ^= bit
        for key, value in labels.items():
            by_value = self._by_label.setdefault(key, {})
            by_value[value] = by_value.get(value, 0) ^ bit
            self._with_key[key] = self._with_key.get(key, 0) ^ bit
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._by_label[key], self._with_key[key]
