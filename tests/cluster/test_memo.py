import itertools

import pytest

from webhook.cluster.memo import Memo


def test_a_result_is_kept_for_its_time_and_no_longer():
    load = itertools.count().__next__
    kept, expired = Memo(60), Memo(0)
    assert [kept.get("a", load), kept.get("a", load), kept.get("b", load)] == [0, 0, 1]
    assert [expired.get("a", load), expired.get("a", load)] == [2, 3]


def test_an_error_is_not_kept():
    memo = Memo(60)
    with pytest.raises(ZeroDivisionError):
        memo.get("a", lambda: 1 / 0)
    assert memo.get("a", lambda: "well") == "well"


def test_the_oldest_result_makes_room():
    memo, load = Memo(60, size=2), itertools.count().__next__
    assert [memo.get(key, load) for key in "abcba"] == [0, 1, 2, 1, 3]
