"""YAML that kubectl reads back unchanged."""

from typing import Any

import yaml

from webhook.files.scalars import resolve

_NEVER_FOLD = 2**30


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave y, n, 08 and 12345e7 bare.
        is_plain = resolve(text) == text and text.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


class _CompactDumper(_Dumper):
    def represent_items(self, items: list[Any]) -> yaml.SequenceNode:
        node: yaml.SequenceNode = self.represent_list(items)
        for item in node.value:
            if isinstance(item, yaml.MappingNode):
                item.flow_style = all(_is_flat(value) for _, value in item.value)
        return node


_CompactDumper.add_representer(list, _CompactDumper.represent_items)


def to_yaml(value: object, *, compact: bool = False) -> str:
    """Writes a value as YAML. With `compact`, a flat mapping in a list takes one line."""
    dumper = _CompactDumper if compact else _Dumper
    return yaml.dump(value, Dumper=dumper, sort_keys=False, width=_NEVER_FOLD)


def _is_flat(node: yaml.Node) -> bool:
    parts = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return all(isinstance(part, yaml.ScalarNode) for part in parts)
