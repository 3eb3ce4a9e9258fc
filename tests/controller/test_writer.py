import pytest

from webhook.cluster.errors import ApiError
from webhook.controller.writer import is_refusal


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (403, "forbidden", True),
        (429, "too many requests", False),
        (504, 'admission webhook "other.example.com" denied the request: no', True),
        (500, 'Internal error occurred: failed calling webhook "other.example.com": refused', True),
        (500, 'The patch of pods "webhook-1" could not be completed at this time', False),
    ],
)
def test_only_an_error_that_surely_came_before_storage_frees_a_slot(status, message, expected):
    assert is_refusal(ApiError(status, message)) is expected
