"""A vendor's add-on that acts on the same labels or policies as we do."""

import re
from collections.abc import Iterator

from webhook.cluster import configurations
from webhook.install.doctor.finding import CheckContext, Finding
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.resource import CRDS
from webhook.model.settings import BURST_INPUT
from webhook.rules.kinds import KINDS, enabled_kinds

_VENDOR_KINDS = {KINDS[kind].resource.group: kind for kind in ("ScheduleProfile", "ResourcePolicy")}
# CCE's add-on may take every pod and read the label itself, and then only its names give it away.
_BURSTING_NAME = re.compile(r"\b(cci|bursting|virtual-kubelet)\b")


def check_webhooks(context: CheckContext) -> Iterator[Finding]:
    for configuration in context.client.list(configurations.MUTATING):
        name = configuration["metadata"]["name"]
        webhooks = configuration.get("webhooks", ())
        inputs = {source for webhook in webhooks for source in _inputs(name, webhook)}
        if name != names.MUTATING_CONFIGURATION and (shared := sorted(inputs - context.settings.disabled)):
            yield Finding(
                "competing-webhook",
                f"{configurations.MUTATING.kind} {name} seems to act on {' and '.join(shared)} too",
                f"remove that add-on, or run podplacer with --disable {' --disable '.join(shared)}",
            )


def check_crds(context: CheckContext) -> Iterator[Finding]:
    for resource in (kind.resource for kind in enabled_kinds(context.settings)):
        name = f"{resource.plural}.{resource.group}"
        crd = context.client.get(CRDS, name, metadata_only=True)
        if crd and not configurations.is_ours(crd):
            yield Finding(
                "vendor-crd",
                f"podplacer did not create the CRD {name}, so its maker may use it too",
                f"run podplacer with --disable {resource.kind}; or, if that add-on is gone, hand it over "
                f"with `kubectl label --overwrite crd {name} {'='.join(names.OWNED_LABEL)}`",
            )


def _inputs(configuration_name: str, webhook: Json) -> Iterator[str]:
    rules = webhook.get("rules", ())
    yield from (
        kind for group, kind in _VENDOR_KINDS.items() if any(group in rule["apiGroups"] for rule in rules)
    )
    if not any({"pods", "*", "*/*"}.intersection(rule["resources"]) for rule in rules):
        return
    service = webhook["clientConfig"].get("service", {}).get("name", "")
    if _selects_on_burst_label(webhook):
        yield BURST_INPUT
    elif _BURSTING_NAME.search(f"{configuration_name} {webhook['name']} {service}"):
        yield from (BURST_INPUT, "ScheduleProfile")


def _selects_on_burst_label(webhook: Json) -> bool:
    selector = webhook.get("objectSelector", {})
    asked = [
        expression["key"]
        for expression in selector.get("matchExpressions", ())
        if expression["operator"] in ("In", "Exists")
    ]
    return any(key in names.BURST_LABELS for key in (*selector.get("matchLabels", ()), *asked))
