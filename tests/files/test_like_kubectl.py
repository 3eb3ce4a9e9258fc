"""The real kubectl is the judge of what a file means."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.tools import tool
from webhook.files.source import Source
from webhook.files.writer import to_yaml

BARE = """
y Y n N yes Yes YES yEs no No on On ON off Off OFF true True tRue false null Null NULL nUll ~ = 2024-01-02
2024-01-02T03:04:05Z 1:30 0 -0 +1 010 08 0o17 0O17 0x1F 0X1f 0xg 0b11 -0b11 1_000 _1 1e3 12345e7 1E-2 1.0 1.
.5 ._5 1.5.2 1e999 99999999999999999999 0644 500m 1Gi - + . nan inf ١٢
"""
WORDS = BARE.split()
HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n"


@pytest.fixture
def kubectl_reads(tmp_path):
    def read(text):
        command = [tool("kubectl"), "label", "--local", "-f", "-", "a=b", "-o", "json"]
        environment = {"KUBECONFIG": str(tmp_path / "none"), "HOME": str(tmp_path)}
        done = subprocess.run(command, input=text.encode(), capture_output=True, env=environment, check=True)
        return json.loads(done.stdout)["spec"]

    return read


def we_read(text):
    return Source("in", text.encode()).values[0]["spec"]


def exactly(value):
    return json.dumps(value, sort_keys=True, indent=0)


@pytest.mark.parametrize(
    "spec",
    [
        "".join(f"\n  k{index}: {word}" for index, word in enumerate(WORDS) if word != "-"),
        "{y: 1, 010: 2, 1.5: 3, 'on': 4}",
        "[!!str 1, !!int '2', !other 3, ! 4, !!binary aGk=, '5', \"no\"]",
        "{a: &a {x: 1, z: 1}, b: &b {x: 2, w: 2}, c: {<<: [*a, *b], z: 3}, d: {x: 0, <<: *a}, '<<': 1}",
        "{a: 1, a: 2, b: &x 1, c: &x 2, d: *x, e: }",
        "\n  a: |\n    on\n  b: >-\n    1\n",
    ],
    ids=["bare words", "keys", "tags", "merges", "repeats", "blocks"],
)
def test_yaml_means_to_us_what_it_means_to_kubectl(kubectl_reads, spec):
    assert exactly(we_read(f"{HEAD}spec: {spec}")) == exactly(kubectl_reads(f"{HEAD}spec: {spec}"))


def test_kubectl_reads_back_what_we_write(kubectl_reads):
    texts = [*WORDS, "", "<<", ".inf", "a\n---\nb\n", "\x1b[31m", " a ", "é😀\u2028", "a: b #c", "x " * 200]
    spec = {"keys": dict.fromkeys(texts, 1), "values": [*texts, 1, 0.5, 1e-7, True, None, [], {}]}
    assert exactly(kubectl_reads(HEAD + to_yaml({"spec": spec}))) == exactly(spec)


TEXTS = st.text() | st.text("0123456789_.eExob+-:", max_size=6) | st.sampled_from(WORDS)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-(2**63), 2**63),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_we_read_back_what_we_write(value):
    assert exactly(we_read(to_yaml({"spec": value}))) == exactly(value)
