"""What proves to the API server who we are, and where it comes from."""

from dataclasses import dataclass
from typing import Any, Protocol

from kubernetes.config import ConfigException

from webhook.cluster.errors import KubeconfigError, one_line


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    authorization: str = ""  # the value of that header
    certificate: str = ""  # in PEM, with its key; it takes the place of the kubeconfig's own


class CredentialSource(Protocol):
    def current(self) -> Credentials:
        """Returns the credentials, renewed if that is due. Raises a KubeconfigError if renewal fails."""

    def refused(self, credentials: Credentials) -> None:
        """Hears that the API server answered 401 to these."""


class ConfiguredCredentials:
    """The token or password that the `kubernetes` package found in a kubeconfig or a service account."""

    def __init__(self, configuration: Any) -> None:
        self._configuration = configuration

    def current(self) -> Credentials:
        try:
            bearer = self._configuration.auth_settings().get("BearerToken")
        except (ConfigException, OSError) as error:
            raise KubeconfigError(f"cannot renew the cluster's credentials: {one_line(error)}") from None
        return Credentials(bearer["value"].strip() if bearer else "")

    def refused(self, credentials: Credentials) -> None:
        """The package renews a token only by its age, so a refusal changes nothing."""
