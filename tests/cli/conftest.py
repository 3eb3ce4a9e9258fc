import json

import pytest
from click.testing import CliRunner

from webhook.cli import main


@pytest.fixture
def run():
    def run(*arguments, stdin=None):
        if isinstance(stdin, list):
            stdin = "\n".join(map(json.dumps, stdin))
        return CliRunner().invoke(main, [str(each) for each in arguments], stdin, catch_exceptions=False)

    return run
