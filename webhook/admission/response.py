"""The answer to a review."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from webhook.model.decode import Json


@dataclass(slots=True)
class Response:
    denial: str = ""
    patch: list[Json] = field(default_factory=list)
    warnings: Sequence[str] = ()
    audit: dict[str, str] = field(default_factory=dict)
    placed_by: str = ""

    @property
    def outcome(self) -> str:
        if self.audit:
            return next(iter(self.audit))
        return "denied" if self.denial else "patched" if self.patch else "allowed"

    def audited(self) -> "Response":
        """This response for audit mode: its denial or patch becomes a warning and an audit annotation."""
        if self.denial:
            key, report = "would-deny", self.denial
        elif self.patch:
            changed = dict.fromkeys("/".join(operation["path"].split("/")[1:3]) for operation in self.patch)
            key, report = "would-patch", f"{self.placed_by or 'podplacer'} changes {', '.join(changed)}"
        else:
            return self
        warning = f"podplacer is in audit mode, and {key.replace('-', ' ')}: {report}"
        return Response(warnings=(warning, *self.warnings), audit={key: report}, placed_by=self.placed_by)
