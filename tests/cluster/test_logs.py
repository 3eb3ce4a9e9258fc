import json
import subprocess
import sys

SCRIPT = r"""
import logging
from webhook.cluster.logs import configure_logging
configure_logging()
logging.info("two\nlines \x1b[2J", extra={"pod": "a\ud800", "kinds": {1}})
try:
    1 / 0
except Exception:
    logging.exception("failed")
"""


def test_each_record_is_one_line_of_json_on_stderr():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    first, second = map(json.loads, result.stderr.splitlines())
    assert (first["level"], first["message"], first["pod"]) == ("info", "two\nlines \x1b[2J", "a\ud800")
    assert "ZeroDivisionError" in second["exception"]
    assert "\x1b" not in result.stderr
    assert not result.stdout
