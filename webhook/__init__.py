"""podplacer's answers, with no cluster. The names in `__all__` are the whole public API.

Manifests are plain JSON values, as `json.load` gives them. A `List` stands for its items.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from webhook.model.errors import InvalidError

if TYPE_CHECKING:
    from webhook.files import FileView
    from webhook.model.settings import Settings

__all__ = ["InvalidError", "preview", "review"]


def review(request: dict[str, Any], manifests: Iterable[dict[str, Any]] = ()) -> dict[str, Any]:
    """The AdmissionReview that answers an AdmissionReview or a bare request, as `podplacer review` does.

    `manifests` are the policies, owners, namespaces and nodes. Raises InvalidError on bad input.
    """
    from webhook.dryrun.review import review as run
    from webhook.files.documents import as_json

    return run(as_json(request, "request"), *_cluster_of(manifests)).review


def preview(manifests: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """What applying the manifests would do, as `podplacer preview` shows it.

    One entry for each workload or pod, and for each other object that is changed, denied or warned about:
    `kind`, `namespace`, `name`, `pod` (the admitted Pod, or None), `denial` (or None) and `warnings`.
    Raises InvalidError on bad input.
    """
    from webhook.dryrun.preview import preview as run

    view, settings = _cluster_of(manifests)
    return [
        {
            "kind": result.document.kind,
            "namespace": result.document.namespace,
            "name": result.document.name,
            "pod": result.after if result.choice else None,
            "denial": result.denial or None,
            "warnings": list(result.warnings),
        }
        for result in run(view.documents, view, settings)
    ]


def _cluster_of(manifests: Iterable[dict[str, Any]]) -> tuple["FileView", "Settings"]:
    from webhook.files import FileView
    from webhook.files.documents import documents_of
    from webhook.model.settings import Settings

    return FileView(documents_of(manifests), Settings()), Settings()
