"""`podplacer release`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from webhook.cli.connect import connect_to_write
from webhook.cli.options import context_option, settings_options
from webhook.cli.output import DENIED, note, say
from webhook.model.settings import Settings

if TYPE_CHECKING:
    from webhook.cluster.client import Client
    from webhook.install.release import Outcome


@click.command("release")
@click.option("-n", "--namespace", metavar="NS", default="", help="Only this namespace. The default is all.")
@settings_options
@context_option()
def command(namespace: str, settings: Settings, context: str | None) -> None:
    """Open every tier to the pods that wait for podplacer.

    For an emergency: caps and order are ignored. It needs neither the server nor the controller.
    """
    from webhook.cluster.view import ClusterView
    from webhook.install.in_cluster import installed_settings
    from webhook.install.release import release

    client = connect_to_write(context)
    settings = installed_settings(client, settings)
    view = ClusterView.snapshot(client, settings)
    if namespace and view.namespace(namespace) is None:
        note(f"warning: there is no namespace {namespace}; check the spelling of -n")
    outcomes = list(release(client, view, settings, namespace))
    clear_placeholders(client, namespace)
    report(outcomes)


def clear_placeholders(client: "Client", namespace: str = "") -> None:
    """Deletes placeholders. A failure is only a warning, so that what became of the pods is still printed."""
    from webhook.cluster.errors import ApiError
    from webhook.install.placeholders import remove_placeholders

    try:
        if count := remove_placeholders(client, namespace):
            note(f"Deleted {count} placeholder{'s' * (count > 1)}.")
    except ApiError as error:
        note(f"warning: any placeholders stay, and hold their nodes: {error}")


def report(outcomes: Iterable["Outcome"]) -> None:
    """Prints what became of each pod, and exits 1 if one still waits.

    It prints only once all are released, so that a closed pipe cannot stop the work.
    """
    released = refused = 0
    for pod, refusal in list(outcomes):
        if refusal:
            refused += 1
            note(f"error: {pod} not released: {refusal}")
        else:
            released += 1
            say(f"Pod {pod} released")
    if refused:
        raise click.exceptions.Exit(DENIED)
    if not released:
        note("No pod was waiting for podplacer.")
