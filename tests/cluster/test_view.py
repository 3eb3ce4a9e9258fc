import subprocess
import sys

import pytest

# In a process of its own, since gevent's patches cannot be undone.
WAITERS = """
from gevent import monkey

monkey.patch_all()

import sys

import gevent

from webhook.cluster.view import ClusterView
from webhook.model.settings import Settings

view = ClusterView(None, Settings())
last = view._lease if sys.argv[1] == "lease" else view._watches[0]
for watch in {*view._watches, view._lease} - {last}:
    watch.synced.set()


def after(seconds, call):
    gevent.sleep(seconds)
    return call()


gevent.spawn(after, 0.1, last.synced.set)
late = gevent.spawn(after, 0.2, view.wait_synced)
gevent.spawn(view.wait_synced, 0.3)
gevent.sleep(0.001)
monkey.get_original("time", "sleep")(0.4)  # so that all three are due in one turn of the loop
print(late.get(timeout=5))
"""


@pytest.mark.parametrize("last", ["nodes", "lease"])
def test_a_caller_that_comes_as_the_cache_fills_is_answered_although_another_gives_up(last):
    result = subprocess.run([sys.executable, "-c", WAITERS, last], capture_output=True, text=True, timeout=60)
    assert result.stdout == "True\n", result.stderr
