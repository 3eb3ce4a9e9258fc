"""The refusal of a pod."""


class DeniedError(Exception):
    """The pod could never be scheduled, whatever the cluster's state. The text names both sides."""
