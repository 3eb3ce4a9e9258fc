"""Connecting, for the commands that change a cluster."""

import logging
from typing import TYPE_CHECKING

from webhook.cli.output import note

if TYPE_CHECKING:
    from webhook.cluster.client import Client


def connect_to_write(context: str | None) -> "Client":
    """Connects, and names the cluster on stderr before anything is sent to it."""
    from webhook.cluster.client import Client

    client = Client.connect(context)
    note(f"Using {client.transport.target}.")
    return client


def connect_to_run(context: str | None, user_agent: str) -> "Client":
    """Connects a long-running process, and names the cluster in its log."""
    from webhook.cluster.client import Client

    client = Client.connect(context, user_agent=user_agent)
    logging.getLogger(__name__).info("using %s", client.transport.target)
    return client
