"""Acting as another user than the one whose credentials we hold."""

from urllib.parse import quote

import msgspec

from webhook.model.decode import Json, convert
from webhook.model.errors import InvalidError


class Impersonation(
    msgspec.Struct,
    frozen=True,
    rename={"user": "as", "uid": "as-uid", "groups": "as-groups", "extra": "as-user-extra"},
):
    user: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}

    def headers(self) -> list[tuple[str, str]]:
        pairs = [
            ("Impersonate-User", self.user),
            *([("Impersonate-Uid", self.uid)] if self.uid else []),
            *(("Impersonate-Group", group) for group in self.groups),
            *(
                (f"Impersonate-Extra-{quote(key, safe='')}", value)
                for key, values in self.extra.items()
                for value in values
            ),
        ]
        # The API server reads a header as UTF-8, and Python writes one as Latin-1.
        return [(name, value.encode().decode("latin-1")) for name, value in pairs]


def impersonation_of(user: Json) -> Impersonation | None:
    """Reads a kubeconfig's user. Raises an InvalidError where kubectl would refuse it."""
    found = convert(user, Impersonation)
    if found == Impersonation():
        return None
    if not found.user:
        raise InvalidError("", "as-uid, as-groups and as-user-extra need a user to act as, so set `as` too")
    if any(char < " " or char == "\x7f" for _, value in found.headers() for char in value):
        raise InvalidError("", "as, as-uid, as-groups or as-user-extra has a control character")
    return found
