"""Sends a request to the handler for its kind."""

from collections.abc import Callable

from webhook.admission import namespaces, nodes, pods, policies, workloads
from webhook.admission.response import Response
from webhook.admission.review import Request
from webhook.model.errors import InvalidError
from webhook.model.settings import NODES_INPUT, Settings
from webhook.model.view import View
from webhook.model.workload import WORKLOAD_KINDS
from webhook.rules.errors import DeniedError
from webhook.rules.kinds import KINDS

_Handler = Callable[[Request, View, Settings], Response]
_Route = tuple[str, str, str]  # group, kind, operation

_MUTATORS: dict[_Route, _Handler] = {
    ("", "Pod", "CREATE"): pods.place,
    ("", "Pod", "UPDATE"): pods.answer_probe,
    ("", "Node", "CREATE"): nodes.join,
}
_VALIDATORS: dict[_Route, _Handler] = {
    ("", "Pod", "CREATE"): pods.check_final,
    ("", "Pod", "UPDATE"): pods.guard,
    ("", "Node", "UPDATE"): nodes.guard,
} | {
    (group, kind, operation): handler
    for operation in ("CREATE", "UPDATE")
    for group, kind, handler in (
        ("", "Namespace", namespaces.check),
        *((resource.group, kind, workloads.check) for kind, resource in WORKLOAD_KINDS.items()),
        *((known.resource.group, kind, policies.check) for kind, known in KINDS.items()),
    )
}
_FENCE_VALIDATORS: dict[_Route, _Handler] = {("", "Pod", "CREATE"): pods.check_fence}


def mutate(request: Request, view: View, settings: Settings) -> Response:
    return _answer(_MUTATORS, request, view, settings)


def validate(request: Request, view: View, settings: Settings) -> Response:
    return _answer(_VALIDATORS, request, view, settings)


def validate_fence(request: Request, view: View, settings: Settings) -> Response:
    return _answer(_FENCE_VALIDATORS, request, view, settings)


def _answer(handlers: dict[_Route, _Handler], request: Request, view: View, settings: Settings) -> Response:
    handler = handlers.get((request.kind.group, request.kind.kind, request.operation))
    # Only the guards look at subresources: a status can lose labels, and a resize can raise requests.
    if handler is None or (request.sub_resource and handler not in (nodes.guard, pods.guard)):
        return Response()
    if request.kind.kind == "Node" and NODES_INPUT in settings.disabled:
        return Response()
    try:
        response = handler(request, view, settings)
    except (DeniedError, InvalidError) as error:
        response = Response(denial=str(error))
    return response.audited() if settings.mode == "audit" else response
