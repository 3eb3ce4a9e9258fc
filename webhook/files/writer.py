"""YAML that kubectl reads back unchanged."""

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


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=_NEVER_FOLD)
