import json

import pytest

from webhook.files import load
from webhook.model.base import ObjectMeta, OwnerReference
from webhook.model.settings import Settings
from webhook.rules.owners import owners_of

DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "my-web"}}
CRON_JOB = {
    "apiVersion": "batch/v1",
    "kind": "CronJob",
    "metadata": {"name": "nightly"},
    "spec": {"jobTemplate": {"metadata": {"labels": {"on": "job"}}}},
}
PROFILE = {"apiVersion": "scheduling.cci.io/v1", "kind": "ScheduleProfile", "metadata": {"name": "p"}}


@pytest.fixture
def view_of(tmp_path):
    def view_of(*manifests, **settings):
        (tmp_path / "in.json").write_text("\n".join(map(json.dumps, manifests)))
        return load([str(tmp_path)], Settings(**settings))

    return view_of


def chain(view, api_version, kind, name, labels=None, namespace="default"):
    reference = OwnerReference(api_version, kind, name, controller=True)
    return owners_of(ObjectMeta(labels=labels or {}, owner_references=(reference,)), namespace, view)


@pytest.mark.parametrize(
    ("hash_", "namespace", "found", "missing"),
    [
        ("abc", "default", ["my-web-abc", "my-web"], None),
        ("abc", "shop", ["my-web-abc"], "Deployment"),
        ("xyz", "default", [], "ReplicaSet"),
    ],
)
def test_a_deployment_is_found_by_its_replica_sets_name_and_hash(view_of, hash_, namespace, found, missing):
    labels = {"pod-template-hash": hash_}
    result = chain(view_of(DEPLOYMENT), "apps/v1", "ReplicaSet", "my-web-abc", labels, namespace)
    assert [owner.name for owner in result.owners] == found
    assert (result.missing and result.missing.kind) == missing


def test_a_cron_job_is_found_by_its_jobs_name_and_gives_it_labels(view_of):
    job, cron_job = chain(view_of(CRON_JOB), "batch/v1", "Job", "nightly-29000000").owners
    assert (job.labels, cron_job.name) == ({"on": "job"}, "nightly")


def test_a_job_that_only_resembles_a_cron_jobs_is_missing(view_of):
    assert chain(view_of(CRON_JOB), "batch/v1", "Job", "nightly-2").missing.name == "nightly-2"


def test_an_unknown_kind_can_be_an_owner(view_of):
    rollout = {"apiVersion": "x.io/v1", "kind": "Rollout", "metadata": {"name": "r", "labels": {"a": "b"}}}
    assert chain(view_of(rollout), "x.io/v2", "Rollout", "r").owners[0].labels == {"a": "b"}


def test_the_faults_of_an_unknown_kind_are_passed_over(view_of):
    other = {"apiVersion": "x.io/v1", "kind": "Job", "metadata": {"labels": {"a": False}}, "spec": 1}
    assert [str(document) for document in view_of(other).documents] == ["Job default/"]


def test_a_policy_with_no_namespace_is_in_default(view_of):
    view = view_of(PROFILE | {"spec": {"strategy": "auto"}})
    assert [str(key) for key in view.catalog.keys()] == ["ScheduleProfile default/p"]  # noqa: SIM118


def test_a_disabled_kind_is_not_read(view_of):
    view = view_of(PROFILE | {"spec": {"strategy": "wrong"}}, disabled=frozenset({"ScheduleProfile"}))
    assert view.catalog.keys() == []


def test_a_policy_in_a_mistyped_group_gives_a_warning(view_of):
    (warning,) = view_of(PROFILE | {"apiVersion": "cci.io/v1"}).warnings
    assert "did you mean apiVersion scheduling.cci.io/v2?" in warning


def test_a_built_in_kind_in_an_outdated_group_is_read_with_a_warning(view_of):
    view = view_of(DEPLOYMENT | {"apiVersion": "extensions/v1beta1"})
    assert chain(view, "apps/v1", "Deployment", "my-web").missing is None
    assert "read as apiVersion apps/v1" in view.warnings[0]


@pytest.mark.parametrize(
    ("kind", "warnings"), [("deployment", 1), ("Deployement", 1), ("DeploymentConfig", 0), ("Service", 0)]
)
def test_a_kind_that_looks_mistyped_gives_a_warning(view_of, kind, warnings):
    found = view_of(DEPLOYMENT | {"kind": kind}).warnings
    assert [warning.partition("; ")[2] for warning in found] == ["did you mean kind Deployment?"] * warnings
