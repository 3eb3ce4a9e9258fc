import json

import msgspec
import pytest

from webhook.cluster.client import Page
from webhook.cluster.nesting import decode_at_any_depth, without_deep_values
from webhook.model.base import Object


def test_shallow_json_stays_as_it_is_whatever_its_strings_hold():
    body = json.dumps({"a": ["[" * 200, '\\"{' * 200, "\\"], "b": {}}).encode()
    assert without_deep_values(body) == body


@pytest.mark.parametrize("levels", [400, 5000])
def test_a_deep_object_and_its_neighbours_are_all_read(levels):
    deep = '{"spec":' + '{"]":[' * levels + "]}" * levels + ',"metadata":{"name":"deep"}}'
    body = f'{{"metadata":{{}},"items":[{deep},{deep},{{"metadata":{{"name":"plain"}}}}]}}'.encode()
    items = decode_at_any_depth(body, Page).items
    assert [decode_at_any_depth(item, Object).metadata.name for item in items] == ["deep", "deep", "plain"]


def test_deep_json_that_breaks_off_is_no_json():
    with pytest.raises(msgspec.DecodeError):
        decode_at_any_depth(b'{"a":' * 5000 + b'"' + b"x" * 100_000, dict)
