"""The objects of the plain install, as the chart would render them for other settings."""

import json
from collections.abc import Iterable
from importlib import resources

import yaml

from webhook.install.outage_policy import BINDING, POLICY
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.quota import QUOTA_KIND
from webhook.model.resource import CRDS, NODES
from webhook.model.settings import BURST_INPUT, NODES_INPUT, Settings

_FILES = "install.yaml", "vendor-crds.yaml"


def shipped_objects(settings: Settings) -> list[Json]:
    """The install's objects, with the CRDs, the webhooks and the admission policy fitted to the settings."""
    texts = (resources.files(__package__).joinpath(name).read_bytes() for name in _FILES)
    objects = [manifest for text in texts for manifest in yaml.safe_load_all(text) if manifest]
    disabled = [
        manifest
        for manifest in objects
        if manifest["kind"] == CRDS.kind and manifest["spec"]["names"]["kind"] in settings.disabled
    ]
    for manifest in objects:
        if "webhooks" in manifest:
            _drop_kinds(manifest, {crd["spec"]["names"]["plural"] for crd in disabled})
            _adjust(manifest, settings)
        elif manifest["kind"] == POLICY.kind:
            _adjust_policy(manifest["spec"], settings)
    if QUOTA_KIND in settings.disabled or settings.ordering == "soft" or settings.mode == "audit":
        disabled += [manifest for manifest in objects if manifest["kind"] in (POLICY.kind, BINDING.kind)]
    return [manifest for manifest in objects if manifest not in disabled]


def _adjust_policy(spec: Json, settings: Settings) -> None:
    if BURST_INPUT in settings.disabled:
        _ignore_burst_labels(spec["matchConstraints"]["objectSelector"])
    _name_exempt_users(spec, settings)


def _adjust(configuration: Json, settings: Settings) -> None:
    if BURST_INPUT in settings.disabled:
        _drop_burst_labels(configuration)
    if NODES_INPUT in settings.disabled:
        configuration["webhooks"] = [
            webhook
            for webhook in configuration["webhooks"]
            if all(NODES.plural not in rule["resources"] for rule in webhook["rules"])
        ]
    if QUOTA_KIND in settings.disabled:
        _drop_webhooks(configuration, "quota-")
    if settings.ordering == "soft":
        _drop_webhooks(configuration, "quota-", "cap-")
    if settings.mode == "audit":
        _fail_open(configuration["webhooks"])
    for webhook in configuration["webhooks"]:
        _name_exempt_users(webhook, settings)


def _name_exempt_users(matcher: Json, settings: Settings) -> None:
    exemptions = _exemptions(settings)
    for condition in matcher.get("matchConditions", ()):
        condition["expression"] = exemptions.get(condition["name"], condition["expression"])


def _drop_webhooks(configuration: Json, *prefixes: str) -> None:
    configuration["webhooks"] = [
        webhook for webhook in configuration["webhooks"] if not webhook["name"].startswith(prefixes)
    ]


def _drop_kinds(configuration: Json, plurals: set[str]) -> None:
    for webhook in configuration["webhooks"]:
        webhook["rules"] = [rule for rule in webhook["rules"] if plurals.isdisjoint(rule["resources"])]


def _drop_burst_labels(configuration: Json) -> None:
    kept = []
    for webhook in configuration["webhooks"]:
        selectors = [webhook[field] for field in ("namespaceSelector", "objectSelector") if field in webhook]
        asked = {
            expression["key"]
            for selector in selectors
            for expression in selector["matchExpressions"]
            if expression["operator"] == "Exists"
        }
        if asked.isdisjoint(names.BURST_LABELS):
            kept.append(webhook)
            for selector in selectors:
                _ignore_burst_labels(selector)
    configuration["webhooks"] = kept


def _ignore_burst_labels(selector: Json) -> None:
    selector["matchExpressions"] = [
        expression
        for expression in selector["matchExpressions"]
        if expression["key"] not in names.BURST_LABELS
    ]


def _fail_open(webhooks: list[Json]) -> None:
    short = min(webhook["timeoutSeconds"] for webhook in webhooks)
    for webhook in webhooks:
        webhook.update(failurePolicy="Ignore", timeoutSeconds=short)


def _exemptions(settings: Settings) -> dict[str, str]:
    users = _cel_list([names.CONTROLLER_USER, *sorted(settings.guard_users)])
    groups = _cel_list([names.POOL_ADMINS, *sorted(settings.guard_groups)])
    return {
        "not-an-exempt-user": f"!(request.userInfo.username in {users})",
        "not-in-an-exempt-group": f"!request.userInfo.?groups.orValue([]).exists(group, group in {groups})",
    }


def _cel_list(texts: Iterable[str]) -> str:
    """A list of strings in CEL. It reads JSON's strings except surrogate pairs, which this never writes."""
    return json.dumps(list(texts), ensure_ascii=False, separators=(",", ":"))
