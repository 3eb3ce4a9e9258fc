"""The AdmissionReview on the wire."""

import msgspec

from webhook.admission.response import Response
from webhook.model.base import Value
from webhook.model.decode import Json, decode
from webhook.model.errors import InvalidError

# The API server takes 3 MiB, and JSON's escapes make that up to six times as long. A pod whose review
# we refuse may pass unplaced, and so past a quota.
MAX_REVIEW_BYTES = 20 * 1024 * 1024
API_VERSION = "admission.k8s.io/v1"
NULL = msgspec.Raw(b"null")
# The API server cuts a longer warning, and drops one with a control character.
_MAX_WARNING = 255


class MalformedReviewError(Exception):
    """The body is no AdmissionReview, so there is no uid to answer to."""


class GroupVersionKind(Value, frozen=True):
    group: str = ""
    version: str = ""
    kind: str = ""


class UserInfo(Value, frozen=True):
    username: str = ""
    groups: tuple[str, ...] | None = None


class Request(Value, frozen=True):
    uid: str
    kind: GroupVersionKind
    operation: str
    namespace: str | None = None
    name: str | None = None
    sub_resource: str | None = None
    dry_run: bool | None = None
    user_info: UserInfo | None = None
    object: msgspec.Raw = NULL
    old_object: msgspec.Raw = NULL


class _Review(Value, frozen=True):
    api_version: str
    kind: str
    request: Request


_decoder = msgspec.json.Decoder(_Review)


def decode_review(body: bytes) -> Request:
    try:
        review = _decoder.decode(body)
    except RecursionError:
        raise MalformedReviewError("the body is nested too deeply to be an AdmissionReview") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MalformedReviewError(f"the body is no AdmissionReview: {error}") from None
    if review.kind != "AdmissionReview" or review.api_version != API_VERSION:
        raise MalformedReviewError(f"the body must have the kind AdmissionReview, in {API_VERSION}")
    if not review.request.uid:
        raise MalformedReviewError("the AdmissionReview has an empty request.uid")
    return review.request


def decode_object(raw: msgspec.Raw) -> Json:
    try:
        return decode(raw, Json)
    except InvalidError:
        raise InvalidError("request.object", "is missing, or not an object") from None


def encode_review(request: Request, response: Response) -> bytes:
    body: Json = {"uid": request.uid, "allowed": not response.denial}
    if response.denial:
        body["status"] = {"code": 403, "reason": "Forbidden", "message": _one_line(response.denial)}
    elif response.patch:
        body["patchType"] = "JSONPatch"
        body["patch"] = msgspec.json.encode(response.patch)  # bytes are written as base64
    if response.warnings:
        body["warnings"] = [_short(_one_line(warning)) for warning in dict.fromkeys(response.warnings)]
    if response.audit:
        body["auditAnnotations"] = response.audit
    return msgspec.json.encode({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": body})


def _one_line(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def _short(text: str) -> str:
    return text if len(text) <= _MAX_WARNING else f"{text[: _MAX_WARNING - 3]}..."
