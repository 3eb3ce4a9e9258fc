"""The one error that the sandbox raises about itself."""


class SandboxError(Exception):
    """The sandbox could not be set up. The message is for a person."""
