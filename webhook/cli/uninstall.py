"""`podplacer uninstall`."""

import click

from webhook.cli.connect import connect_to_write
from webhook.cli.options import context_option, settings_options
from webhook.cli.output import note, say
from webhook.cli.release import clear_placeholders, report
from webhook.model import names
from webhook.model.settings import Settings

_THE_REST = (
    "CRDs and policies stay. Unless Helm installed podplacer, remove the rest with:",
    f"  kubectl delete namespace {names.NAMESPACE} {names.PLACEHOLDER_NAMESPACE}",
    f"  kubectl delete clusterrolebinding,clusterrole,priorityclass -l {'='.join(names.OWNED_LABEL)}",
)


@click.command("uninstall")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option(
    "--if-removed",
    is_flag=True,
    help="For Helm's hook: finish a removal, and only if the webhooks and the server are gone.",
)
@settings_options
@context_option()
def command(yes: bool, if_removed: bool, settings: Settings, context: str | None) -> None:
    """Remove the webhooks, and leave no pod gated.

    First lists the workloads whose next pods will no longer be placed. CRDs and policies stay.
    """
    from webhook.cluster.view import ClusterView
    from webhook.install.in_cluster import installed_settings, is_installed
    from webhook.install.outage_policy import remove_outage_policy
    from webhook.install.uninstall import confinements, release_all, remove_webhooks

    client = connect_to_write(context)
    if if_removed and is_installed(client):
        note("podplacer is still installed, so nothing was done.")
        return
    settings = installed_settings(client, settings)
    view = ClusterView.snapshot(client, settings)
    if if_removed:
        for line in remove_outage_policy(client):
            say(line)
        report(release_all(client, view, settings))
        return
    _list(confinements(client, view, settings))
    if not yes:
        click.confirm(f"Remove podplacer's webhooks from {client.transport.host}?", err=True, abort=True)
    for line in remove_webhooks(client):
        say(line)
    outcomes = list(release_all(client, view, settings))
    clear_placeholders(client)
    report(outcomes)
    for line in _THE_REST:
        note(line)


def _list(confined: list[str]) -> None:
    say(
        "The next pods of these lose their confinement:" if confined else "No workload loses its confinement."
    )
    for line in confined:
        say(f"  {line}")
