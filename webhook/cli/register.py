"""`podplacer register`."""

from pathlib import Path

import click

from webhook.cli.connect import connect_to_write
from webhook.cli.options import context_option, settings_options
from webhook.cli.output import say
from webhook.model.settings import Settings


@click.command("register")
@click.option("--url", metavar="URL", required=True, help="Where the API server reaches `podplacer serve`.")
@click.option(
    "--cert-dir",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The server's certificates. They are made if the folder is empty.",
)
@settings_options
@context_option()
def command(url: str, cert_dir: Path, settings: Settings, context: str | None) -> None:
    """Register a server that runs outside the cluster.

    Applies the namespace, the CRDs, the webhook configurations and the quotas' admission policy. Give it the
    same flags as `serve`.
    """
    from webhook.install.register import register

    for line in register(connect_to_write(context), url, cert_dir, settings):
        say(line)
