import itertools

import pytest

from benchmarks import report
from benchmarks.harness import Row, at_least, at_most, interleaved, ratios


def test_each_round_starts_with_the_next_contender():
    turn = itertools.count().__next__
    assert interleaved({"a": turn, "b": turn}, 3) == {"a": [0, 3, 4], "b": [1, 2, 5]}


@pytest.mark.parametrize(
    ("figures", "target", "misses"),
    [
        ([1, 3, 9], at_least(3), False),
        ([1, 2.9, 9], at_least(3), True),
        ([0, 0, 9], at_most(0), False),
        ([0, 1, 9], at_most(0), True),
        ([9], None, False),
        (ratios([1], [-1]), at_most(0.75), True),
    ],
)
def test_the_median_is_held_against_the_target(figures, target, misses):
    assert ("**no**" in report.line(Row("work", figures, target))) == misses
