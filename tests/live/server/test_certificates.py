"""Self-managed certificates, under the server's own account."""

from datetime import UTC, datetime, timedelta

import pytest

from sandbox.waiting import wait_until
from tests.live.support.certificates import (
    HOSTS,
    MUTATING,
    SECRET,
    VALIDATING,
    encoded,
    presented,
    with_an_empty_secret,
)
from tests.live.support.streams import replace_worker, steady_creates
from webhook.model import names
from webhook.pki.certificates import CA_LIFE, new_authority, new_leaf
from webhook.pki.keyring import Keyring

pytestmark = pytest.mark.no_controller


@pytest.fixture
def install(cluster, tmp_path):
    with with_an_empty_secret(cluster, tmp_path) as install:
        yield install


def test_replicas_that_start_together_agree_on_one_ca(install):
    replicas = [install.replica().launch() for _ in range(3)]
    certificates = {presented(replica.wait_ready()) for replica in replicas}
    ring = install.ring()
    assert certificates == {ring.leaf.certificate}
    assert (install.bundles(), ring.retired) == ({ring.bundle}, ())
    assert sum(replica.log().count("stored new certificates") for replica in replicas) == 1
    assert not list(install.folder.glob("*/ca.key"))


def test_a_wiped_bundle_is_put_back_and_nothing_else_is_touched(install):
    install.start()
    added = {"key": "managed-by-the-cloud", "operator": "DoesNotExist"}
    wipe = [
        {"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"},
        {"op": "add", "path": "/webhooks/1/namespaceSelector/matchExpressions/-", "value": added},
    ]
    for configuration in (MUTATING, VALIDATING):
        expected = install.api.patch(*configuration, wipe)["webhooks"]
        expected[1]["clientConfig"]["caBundle"] = expected[0]["clientConfig"]["caBundle"]
        wait_until(lambda: install.bundles() == {install.ring().bundle}, timeout=20)
        assert install.api.get(*configuration)["webhooks"] == expected


def test_no_request_fails_across_a_rotation_of_the_certificate(install, api):
    now = datetime.now(UTC)
    first = Keyring.new(HOSTS, now - timedelta(days=200))
    install.store(first.data)
    server = install.start()
    assert presented(server) == first.leaf.certificate
    due = new_leaf(first.authority, HOSTS, now - timedelta(days=300))
    with steady_creates(api):
        install.overwrite(Keyring(first.authority, due).data)
        server.wait_for(lambda: presented(server).not_valid_after_utc > now + timedelta(days=360))
        replace_worker(server)
    assert install.bundles() == {first.bundle}


def test_no_request_fails_across_a_rotation_of_the_ca(install, api):
    now = datetime.now(UTC)
    ending = new_authority(now - CA_LIFE + timedelta(seconds=20))
    install.store(Keyring(ending, new_leaf(ending, HOSTS, now)).data)
    server, other = install.start(), install.replica().launch()
    with steady_creates(api):
        server.wait_for(lambda: not install.ring().retired and install.bundles() == {install.ring().bundle})
        replace_worker(server)
    ring = install.ring()
    assert ring.authority.certificate != ending.certificate
    assert presented(server) == presented(other.wait_ready()) == ring.leaf.certificate


def test_emptying_the_secret_brings_a_new_ca_and_keeps_the_old_one_trusted(install, api):
    server = install.start()
    old = install.ring()
    with steady_creates(api):
        install.overwrite({})
        server.wait_for(lambda: (ring := install.ring()) and install.bundles() == {ring.bundle})
        replace_worker(server)
    assert install.ring().retired == (old.authority.certificate,)


def test_a_secret_in_another_layout_is_never_overwritten(install):
    install.store({"version": b"2"})
    server = install.replica().launch()
    assert server.wait_exit() == 2
    assert f"cannot use the Secret {names.NAMESPACE}/{SECRET}" in server.log()
    assert install.api.get("Secret", SECRET)["data"] == encoded({"version": b"2"})
