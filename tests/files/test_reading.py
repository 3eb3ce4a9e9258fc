import io
import json
import sys

import pytest

from webhook.files import load
from webhook.files.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_SEPARATORS
from webhook.files.source import Source
from webhook.model.errors import InvalidError
from webhook.model.settings import Settings

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    app: café
spec:
  containers:
    - name: main
"""
AS_VALUE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "labels": {"app": "café"}},
    "spec": {"containers": [{"name": "main"}]},
}
JSON_POD = json.dumps(AS_VALUE, indent="\t", ensure_ascii=False)
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 30)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{level}: &a{level} {{<<: [*a{level - 1}, *a{level - 1}]}}\n" for level in range(1, 60)
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "in.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(["in.yaml"], Settings())

    return read


def manifests(view):
    return [document.manifest for document in view.documents]


def named(name):
    return AS_VALUE | {"metadata": {"name": name}}


@pytest.mark.parametrize("text", [POD, JSON_POD], ids=["yaml", "json"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_encodings_and_line_endings_change_neither_values_nor_line_numbers(read, text, ending, encoding):
    start = "\ufeff" if encoding == "utf-16-be" else ""  # The other codecs write their own byte order mark.
    (document,) = read((start + text.replace("\n", ending)).encode(encoding)).documents
    assert document.manifest == AS_VALUE
    assert document.locate("metadata.labels[app]") == ("in.yaml:6" if text == POD else "in.yaml:7")


@pytest.mark.parametrize(("text", "line"), [(POD, 6), (JSON_POD, 7)], ids=["yaml", "json"])
def test_a_legacy_encoding_is_refused_with_advice(read, text, line):
    with pytest.raises(InvalidError, match=f"^in.yaml:{line}: not UTF-8 text; save the file as UTF-8"):
        read(text.encode("cp1252"))


@pytest.mark.parametrize(
    "text",
    [
        f"---\n---\n# nothing\n---\n{named('a')}\n...\n---\nnull\n---\n{{}}\n---\n{named('b')}\n---\n",
        json.dumps(named("a")) + json.dumps(named("b")),
        json.dumps(named("a")) + "\n---\n" + json.dumps(named("b")),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [named("a"), None, named("b")]}),
        json.dumps({"kind": "List", "items": [named("a"), {"kind": "List", "items": [named("b")]}]}),
        json.dumps(
            {"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": name}} for name in "ab"]}
        ),
    ],
    ids=["empty documents", "json after json", "json with dashes", "list", "nested list", "typed list"],
)
def test_many_objects_may_share_a_file(read, text):
    assert [str(document) for document in read(text).documents] == ["Pod default/a", "Pod default/b"]


@pytest.mark.parametrize("text", ["", "# nothing\n", "apiVersion: v1\nkind: List\nitems:\n"])
def test_a_file_may_hold_nothing(read, text):
    assert read(text).documents == []


def test_of_two_objects_with_one_name_the_later_stays(read):
    assert manifests(read(f"{POD}---\n{named('web')}")) == [named("web")]


def test_objects_with_generated_names_all_stay(read):
    assert len(read(json.dumps(AS_VALUE | {"metadata": {"generateName": "a-"}}) * 2).documents) == 2


def test_a_repeated_key_keeps_its_last_value_with_a_warning(read):
    view = read(POD + "metadata: {name: other}\n")
    assert manifests(view) == [named("other")]
    assert view.warnings == ['in.yaml:10: the key "metadata" is repeated, and only the last counts']


def test_a_folder_gives_its_manifests_in_order_and_not_its_folders(tmp_path):
    (tmp_path / "inner.yaml").mkdir()
    for name in ("c.json", "a.yaml", "b.yml", "notes.txt", "inner.yaml/d.yaml"):
        (tmp_path / name).write_text(json.dumps(named(name)))
    assert [each.name for each in load([str(tmp_path)], Settings()).documents] == [
        "a.yaml",
        "b.yml",
        "c.json",
    ]


def test_a_folder_with_no_manifests_is_an_error(tmp_path):
    with pytest.raises(InvalidError, match=r"no file that ends in \.json"):
        load([str(tmp_path)], Settings())


def test_a_dash_is_stdin(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(POD.encode())))
    (document,) = load(["-"], Settings()).documents
    assert document.locate("spec") == "<stdin>:7"


PROFILE = """\
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata: {name: web}
spec:
  strategy: auto
  location:
    local: {maxNum: 1}
    cci: {maxNum: 1}
"""
OFF = POD.replace("app: café", "a.io/b.c: off")
REFUSED = {
    "bare off": (OFF, r"6: Pod default/web: metadata.labels\[a.io/b.c\]: .*quotes"),
    "second document": (f"{POD}---\n{OFF}", "16: Pod default/web"),
    "list item": ("kind: List\nitems:\n- null\n- " + OFF.replace("\n", "\n  "), "9: Pod default/web"),
    "second json": (JSON_POD + "\n" + JSON_POD.replace('"café"', "1"), "24: Pod default/web"),
    "list element": (POD + "    - name: [a]\n", r"10: .*spec.containers\[1\].name"),
    "invalid policy": (PROFILE, "6: ScheduleProfile default/web: spec.location: .*maxNum"),
    "nameless policy": (PROFILE.replace("name: web", ""), "3: .*metadata.name: is missing"),
    "metadata as text": (PROFILE.replace("{name: web}", "web"), "3: .*metadata: expected object"),
    "tab": (POD.replace("  name: web", "\tname: web"), "4: not YAML"),
    "open quote": (POD.replace("web", '"web'), "10: not YAML: .*from line 4"),
    "control character": (POD.replace("main", "\x00"), "9: not YAML"),
    "json syntax": (JSON_POD.replace('"web",', '"web"'), "6: not JSON"),
    "second json's syntax": (JSON_POD + "\n" + JSON_POD.replace('"web",', '"web"'), "23: not JSON"),
    "half a surrogate": ('{"kind": "\\ud800"}', "1: not JSON"),
    "template": (POD.replace("web", "{{ .Values.name }}"), "4: .*render the template"),
    "infinity": (POD.replace("web", ".inf"), "4: .*quotes"),
    "no kind": ("\n\napiVersion: v1\n", "3: not a Kubernetes object: kind is missing"),
    "no version": ("kind: Pod\n", "1: not a Kubernetes object: apiVersion is missing"),
    "prose": ("hello\n", "1: not a Kubernetes object"),
    "items as text": ("kind: List\nitems: a\n", "2: items: expected a list"),
    "unknown alias": ("a: 1\nb: *a\n", r"2: \*a names no anchor"),
    "circular alias": ("a: &a [*a]\n", r"1: \*a names no anchor"),
    "alias across documents": ("a: &a 1\n---\nb: *a\n", r"3: \*a names no anchor"),
    "merge of text": ("a: {<<: b}\n", "1: << takes a mapping"),
    "alias bomb": (BOMB, "7: aliases expand to more than 8 MiB"),
    "merge bomb": (MERGE_BOMB, r"\d+: aliases expand"),
    "long text aliased": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "2: aliases expand"),
    "nested brackets": ("[" * 200_000, "1: .*nest"),
    "nested json": ('{"a":' + "[" * 200_000 + "]" * 200_000 + "}", "1: nested more than 100"),
    "nested json objects": ('{"a":' * 200_000, "1: nested more than 100"),
    "nested blocks": ("- " * 200_000, "1: nested more than 100"),
    "nested by alias": (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "2: nested more than 100"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_input_is_refused_with_its_file_and_line(read, text, message):
    with pytest.raises(InvalidError, match=f"^in.yaml:{message}"):
        read(text)


@pytest.mark.parametrize("start", ['{"a": ', "{a: "], ids=["json", "yaml"])
def test_nesting_is_allowed_up_to_the_limit(start):
    def nested(depth):
        return f"{start}{'[' * (depth - 1)}{']' * (depth - 1)}}}".encode()

    assert len(Source("in", nested(MAX_DEPTH)).values) == 1
    with pytest.raises(InvalidError, match="nested"):
        Source("in", nested(MAX_DEPTH + 1))


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InvalidError, match="larger than 64 MiB"):
        load([str(tmp_path)], Settings())


def listed(items):
    return {"apiVersion": "v1", "kind": "ThingList", "items": items}


WITH_SIZE = {
    "documents": lambda size: [{}] * size,
    "objects": lambda size: [listed([{"a": 1}] * each) for each in (4, size - 4)],
}


@pytest.mark.parametrize("build", WITH_SIZE.values(), ids=WITH_SIZE)
@pytest.mark.parametrize("separator", ["\n", "\n---\n"], ids=["json", "yaml"])
def test_a_file_may_hold_as_many_documents_as_the_limit_and_no_more(read, monkeypatch, separator, build):
    def text(size):
        return "".join(separator + json.dumps(each) for each in build(size))

    for module in "files", "files.json_reader", "files.yaml_reader":
        monkeypatch.setattr(f"webhook.{module}.MAX_DOCUMENTS", 8)
    assert read(text(8)).warnings == []
    with pytest.raises(InvalidError, match=r"^in.yaml.*500,000 documents or objects; split the file"):
        read(text(9))


@pytest.mark.parametrize("repeated", ["{},", "- a\n", "a:\n", "---\n"])
def test_a_file_of_too_many_tiny_values_is_refused_before_it_is_parsed(read, repeated):
    with pytest.raises(InvalidError, match=r"^in.yaml: more than 10,000,000 .*split the file"):
        read('{"items":\n[' + repeated * MAX_SEPARATORS + "never closed")


@pytest.mark.parametrize(
    "text", [POD + "---\n" + POD, JSON_POD.replace("\n", "", 8) + "\n" + JSON_POD], ids=["yaml", "json"]
)
def test_in_a_huge_file_a_field_is_placed_at_the_start_of_its_document(read, monkeypatch, text):
    monkeypatch.setattr("webhook.files.source.MAX_LOCATED_SEPARATORS", 5)
    assert read(text).documents[-1].locate("spec.containers") == "in.yaml:10"


def test_warnings_of_repeated_keys_do_not_grow_with_the_file(read):
    assert len(read(POD + "a: 1\n" * 5000).warnings) == 1000
