from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st

from webhook.pki.certificates import CA_LIFE, LEAF_LIFE, hosts_of
from webhook.pki.keyring import OVERLAP, Keyring

START = datetime(2030, 1, 1, tzinfo=UTC)
HOSTS = ["hook.example"]
LONG, NEVER = timedelta(days=1), timedelta()


def trusts(bundle, leaf, now):
    return leaf.certificate.not_valid_after_utc > now and any(
        each.subject == leaf.certificate.issuer and each.not_valid_after_utc > now
        for each in x509.load_pem_x509_certificates(bundle)
    )


def test_nothing_changes_while_nothing_is_due():
    ring = Keyring.new(HOSTS, START)
    assert ring.advanced(HOSTS, START + LEAF_LIFE / 2, LONG) is ring


def test_the_certificate_is_renewed_with_a_third_of_its_life_left():
    ring = Keyring.new(HOSTS, START)
    renewed = ring.advanced(HOSTS, START + LEAF_LIFE * 0.7, LONG)
    assert renewed.leaf != ring.leaf
    assert renewed.bundle == ring.bundle


def test_replicas_with_different_hosts_do_not_fight():
    ring = Keyring.new(["a.example"], START).advanced(["b.example"], START, LONG)
    assert hosts_of(ring.leaf.certificate) == {"a.example", "b.example"}
    assert ring.advanced(["a.example"], START, LONG) is ring


def test_a_new_ca_is_trusted_before_it_signs_and_the_old_one_outlasts_its_certificate():
    now = START + CA_LIFE * 0.7
    old = Keyring.new(HOSTS, START).advanced(HOSTS, START + CA_LIFE * 0.66, LONG)
    announced = old.advanced(HOSTS, now, LONG)
    assert (announced.leaf, announced.retired) == (old.leaf, (old.authority.certificate,))
    assert announced.advanced(HOSTS, now + LONG, OVERLAP / 2) is announced

    switched = announced.advanced(HOSTS, now + OVERLAP, OVERLAP)
    assert switched.leaf.certificate.issuer == announced.authority.certificate.subject
    assert switched.advanced(HOSTS, now + OVERLAP * 1.5, LONG) is switched
    assert switched.advanced(HOSTS, now + OVERLAP * 2, LONG).retired == ()


def test_after_everything_has_expired_one_step_recovers():
    now = START + CA_LIFE * 2
    ring = Keyring.new(HOSTS, START).advanced(HOSTS, now, NEVER)
    assert trusts(ring.bundle, ring.leaf, now)
    assert ring.retired == ()


@given(st.lists(st.sampled_from([1, 9, 11, 1440, 50 * 1440]), min_size=20, max_size=60))
def test_whoever_is_one_step_behind_still_agrees_with_the_rest(minutes):
    now = START + CA_LIFE * 0.65
    ring, since = Keyring.new(HOSTS, START).advanced(HOSTS, now, LONG), now
    for step in minutes:
        now += timedelta(minutes=step)
        later = ring.advanced(HOSTS, now, now - since)
        assert all(trusts(a.bundle, b.leaf, now) for a in (ring, later) for b in (ring, later))
        ring, since = later, since if later.bundle == ring.bundle else now


def test_the_stored_layout_reads_back_and_keeps_the_cas_key_off_the_disk():
    ring = Keyring.new(HOSTS, START).with_new_authority(START)
    assert Keyring.from_data(ring.data).data == ring.data
    assert set(ring.data) == {"version", "ca.crt", "ca.key", "tls.crt", "tls.key"}
    assert set(ring.files) == {"ca.crt", "tls.crt", "tls.key"}


@pytest.mark.parametrize("change", [{"version": b"2"}, {"ca.key": b""}, {"tls.crt": b"x"}])
def test_another_layout_or_a_damaged_one_is_refused(change):
    with pytest.raises(ValueError, match=r"version|damaged"):
        Keyring.from_data(Keyring.new(HOSTS, START).data | change)
