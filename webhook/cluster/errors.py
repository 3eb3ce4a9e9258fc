"""How a call to the cluster fails. Each message is one line."""


class ClusterError(Exception):
    """Anything that keeps us from the cluster."""


class KubeconfigError(ClusterError):
    """There are no usable credentials, so nothing was sent."""


class ApiError(ClusterError):
    """The API server answered with an error. `retry_after` is in seconds, and 0 where it names none."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(f"the API server answered {status}: {one_line(message)}")
        self.status = status
        self.message = message
        self.retry_after = retry_after

    @property
    def is_from_a_webhook(self) -> bool:
        """Whether a webhook refused the request. Its status then says nothing about the object."""
        return "admission webhook " in self.message or "failed calling webhook " in self.message

    @property
    def is_changed_or_gone(self) -> bool:
        """Whether the object is no longer as the request named it."""
        return self.status in (404, 409) and not self.is_from_a_webhook


class UnreachableError(ClusterError):
    """No answer came in time, so a write may or may not have happened."""


def one_line(text: object) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in str(text)).split())
