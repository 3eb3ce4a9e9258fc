import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from webhook.pki import CertificateError, ca_bundle, ensure_certificates
from webhook.pki.certificates import KeyPair, hosts_of, is_due, new_leaf, pem
from webhook.pki.folder import read_certificate


def verify(folder, host):
    store = Store(x509.load_pem_x509_certificates(ca_bundle(folder)))
    verifier = PolicyBuilder().store(store).build_server_verifier(x509.DNSName(host))
    verifier.verify(read_certificate(folder / "tls.crt"), [])
    KeyPair.parse((folder / "tls.crt").read_bytes(), (folder / "tls.key").read_bytes())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_new_folder_gets_a_certificate_for_its_hosts_and_no_other(tmp_path):
    folder = tmp_path / "new" / "certs"
    ensure_certificates(folder, ["Hook.Example", "10.1.2.3"])
    verify(folder, "hook.example")
    assert {"10.1.2.3", "127.0.0.1", "localhost"} <= hosts_of(read_certificate(folder / "tls.crt"))
    with pytest.raises(VerificationError):
        verify(folder, "other.example")


def test_only_the_owner_can_read_keys(tmp_path):
    ensure_certificates(tmp_path, [])
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"ca.crt": 0o644, "tls.crt": 0o644, "ca.key": 0o600, "tls.key": 0o600}


def test_a_second_call_changes_nothing(tmp_path):
    ensure_certificates(tmp_path, ["A.example", "0:0:0:0:0:0:0:2"])
    before = contents(tmp_path)
    ensure_certificates(tmp_path, ["A.example", "0:0:0:0:0:0:0:2"])
    assert contents(tmp_path) == before


def test_callers_at_the_same_moment_share_one_ca_and_keep_each_others_hosts(tmp_path):
    hosts = [f"host-{number}.example" for number in range(8)]

    def bundle_after(host):
        ensure_certificates(tmp_path, [host])
        return ca_bundle(tmp_path)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(bundle_after, hosts))) == 1
    for host in hosts:
        verify(tmp_path, host)


def test_an_old_certificate_is_renewed_under_the_same_ca(tmp_path):
    ensure_certificates(tmp_path, [])
    bundle, now = ca_bundle(tmp_path), datetime.now(UTC)
    authority = KeyPair.parse(bundle, (tmp_path / "ca.key").read_bytes())
    old = new_leaf(authority, hosts_of(read_certificate(tmp_path / "tls.crt")), now - timedelta(days=300))
    (tmp_path / "tls.crt").write_bytes(pem(old.certificate))
    ensure_certificates(tmp_path, [])
    assert not is_due(read_certificate(tmp_path / "tls.crt"), now)
    assert ca_bundle(tmp_path) == bundle


def test_certificates_that_someone_else_made_are_left_alone(tmp_path):
    ensure_certificates(tmp_path, [])
    (tmp_path / "ca.key").unlink()
    before = contents(tmp_path)
    ensure_certificates(tmp_path, ["new.example"])
    assert contents(tmp_path) == before


def test_half_a_pair_is_refused_and_not_overwritten(tmp_path):
    (tmp_path / "tls.key").write_text("mine")
    with pytest.raises(CertificateError, match=r"lacks tls\.crt"):
        ensure_certificates(tmp_path, [])
    assert contents(tmp_path) == {"tls.key": b"mine"}


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "tls.crt"])
def test_a_damaged_file_is_named(tmp_path, name):
    ensure_certificates(tmp_path, [])
    (tmp_path / name).write_text("damaged")
    with pytest.raises(CertificateError, match=f"{name} is not"):
        ensure_certificates(tmp_path, [])


def test_a_host_that_is_no_name_is_refused(tmp_path):
    with pytest.raises(CertificateError, match="neither a host name nor an IP address"):
        ensure_certificates(tmp_path, ["a..b"])
