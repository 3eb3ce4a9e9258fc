"""One simulated pod, from its admission on."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from webhook.admission.additions import Admission, admit
from webhook.admission.pods import require_inside
from webhook.admission.quotas import require_the_gate
from webhook.dryrun.pods import Subject
from webhook.dryrun.simulation.scenario import Batch
from webhook.fit import uncovered
from webhook.model import names
from webhook.model.plan import Plan
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.rules.errors import DeniedError
from webhook.rules.labels import read_fence
from webhook.rules.precedence import RuleChoice


@dataclass(slots=True, eq=False)
class Replica:
    subject: Subject
    admitted: Pod  # what its owner would make again
    pod: Pod
    plan: Plan | None = None
    refusal: str = ""  # why it is out of the run for good
    event: str = ""  # the controller's last warning on why it waits
    remarks: tuple[str, ...] = ()  # how it came by its node

    @property
    def is_waiting(self) -> bool:
        return not (self.refusal or self.pod.spec.node_name)


def admitted(batch: Batch, view: View, settings: Settings, warnings: dict[str, None]) -> Iterator[Replica]:
    """Admits a batch's pods, and adds to `warnings`. Pods that differ only in name share one admission."""
    subject, previous, admission = batch.subject, None, None
    for pod in batch.pods:
        try:
            if not (admission and previous and _are_alike(pod, previous)):
                previous, admission = pod, _admit(pod, subject, view, settings)
                warnings |= dict.fromkeys(
                    f"{subject.document}: {text}" for text in _warnings(admission, view, settings)
                )
        except DeniedError as error:
            yield Replica(subject, pod, pod, refusal=f"denied: {error}")
            admission = None
            continue
        own = replace(
            admission.pod,
            metadata=replace(admission.pod.metadata, name=pod.metadata.name, uid=pod.metadata.uid),
        )
        yield Replica(subject, own, own, admission.choice.plan)


def _are_alike(pod: Pod, other: Pod) -> bool:
    return pod.spec is other.spec and pod.metadata.labels is other.metadata.labels


def _admit(pod: Pod, subject: Subject, view: View, settings: Settings) -> Admission:
    if subject.refusal:
        raise DeniedError(subject.refusal)
    if settings.mode == "audit":
        return Admission(pod, RuleChoice())
    admission = admit(pod, subject.owners, view, settings)
    namespace = pod.metadata.namespace
    is_exempt = subject.kind == "DaemonSet" or namespace in names.EXCLUDED_NAMESPACES
    if not is_exempt and (fence := read_fence(view.namespace(namespace), settings)):
        require_inside(admission.pod.spec, fence, view)
    if not is_exempt:
        require_the_gate(admission.pod, view, settings)
    return admission


def _warnings(admission: Admission, view: View, settings: Settings) -> Iterator[str]:
    yield from admission.warnings
    if plan := admission.choice.plan:
        yield from (f"{plan.source}: {warning}" for warning in plan.warnings)
    if feature := uncovered(admission.pod, view, settings):
        yield f"the fit model does not cover its use of {feature}; the scheduler may refuse the nodes shown"
