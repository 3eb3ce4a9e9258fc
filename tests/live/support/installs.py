"""The released charts and stored objects, and a vendor's CRD, for the tests of installs."""

from pathlib import Path

from sandbox.objects import custom

APPLY = "apply", "--server-side", "--field-manager=podplacer", "-f"
PROFILES = "scheduleprofiles.scheduling.cci.io"
OPEN_SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
VENDORS_CRD = custom(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    PROFILES,
    {
        "group": "scheduling.cci.io",
        "scope": "Namespaced",
        "names": {"kind": "ScheduleProfile", "plural": "scheduleprofiles"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": OPEN_SCHEMA}],
    },
)
RELEASED = Path(__file__).parents[1] / "released"
FIRST_CHART, LAST_CHART = RELEASED / "podplacer-0.1.0.tgz", RELEASED / "podplacer-0.3.0.tgz"
