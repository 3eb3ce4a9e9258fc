"""A kubeconfig's exec plugin, run as kubectl runs it.

The `kubernetes` package's own runner goes on with no credentials when the plugin fails, and never renews a
certificate.
"""

import json
import os
import subprocess
import sys
import time
from datetime import datetime
from typing import Literal

import msgspec

from webhook.cluster.credentials import Credentials
from webhook.cluster.errors import KubeconfigError, one_line
from webhook.model.base import Value
from webhook.model.decode import Json


class _Variable(Value, frozen=True):
    name: str
    value: str = ""


class PluginEntry(Value, frozen=True):
    """The `exec` section of a user in a kubeconfig."""

    api_version: str
    command: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = "IfAvailable"


class _Status(Value, frozen=True):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(Value, frozen=True):
    api_version: str
    status: _Status


class ExecPlugin:
    """Gets credentials from an exec plugin, and keeps them until they expire or are refused."""

    def __init__(self, entry: PluginEntry, cluster: Json | None) -> None:
        self._entry, self._cluster = entry, cluster
        self._kept: Credentials | None = None
        self._expiry: datetime | None = None

    def current(self) -> Credentials:
        kept = self._kept
        if kept is None or (self._expiry and self._expiry.timestamp() <= time.time()):
            status = self._status_in(self._run())
            kept = self._credentials_in(status)
            self._kept, self._expiry = kept, status.expiration_timestamp
        return kept

    def refused(self, credentials: Credentials) -> None:
        if credentials is self._kept:
            self._kept = None

    def _run(self) -> bytes:
        """Runs the plugin. It writes straight to our stderr, where it may ask the user to log in."""
        entry = self._entry
        is_interactive = entry.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
        if entry.interactive_mode == "Always" and not is_interactive:
            raise self._failure("needs a terminal on stdin", "run this in one, and give files by name")
        try:
            return subprocess.check_output(
                [entry.command, *entry.args],
                stdin=None if is_interactive else subprocess.DEVNULL,
                env=self._environment(is_interactive),
            )
        except subprocess.CalledProcessError as error:
            raise self._failure(f"exited with status {error.returncode}", "log in again") from None
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise self._failure(f"cannot be run: {reason}", entry.install_hint or "install it") from None

    def _environment(self, is_interactive: bool) -> dict[str, str]:
        spec = {"interactive": is_interactive} | ({"cluster": self._cluster} if self._cluster else {})
        request = {"apiVersion": self._entry.api_version, "kind": "ExecCredential", "spec": spec}
        own = {variable.name: variable.value for variable in self._entry.env}
        return os.environ | own | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)}

    def _status_in(self, output: bytes) -> _Status:
        """Parses the plugin's output. No error quotes the output, which may hold a token."""
        try:
            answer = msgspec.json.decode(output, type=_ExecCredential)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self._failure(f"printed no ExecCredential ({error})") from None
        if answer.api_version != self._entry.api_version:
            raise self._failure(f"answers in another apiVersion than {self._entry.api_version}")
        return answer.status

    def _credentials_in(self, status: _Status) -> Credentials:
        certificate, key = status.client_certificate_data, status.client_key_data
        if bool(certificate) != bool(key):
            raise self._failure("gave a certificate or a key without the other")
        if not (status.token or certificate):
            raise self._failure("gave neither a token nor a certificate")
        return Credentials(
            f"Bearer {status.token.strip()}" if status.token else "",
            f"{certificate}\n{key}" if certificate else "",
        )

    def _failure(self, problem: str, fix: str = "check its entry in the kubeconfig") -> KubeconfigError:
        return KubeconfigError(
            one_line(f"no credentials: the kubeconfig's exec plugin {self._entry.command} {problem}; {fix}")
        )
