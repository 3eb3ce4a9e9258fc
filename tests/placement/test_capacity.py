from msgspec.structs import replace

from tests import world
from tests.placement.scenery import node
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.pod import Pod
from webhook.model.storage import Storage
from webhook.placement.state.room import Room


def test_a_running_pod_does_not_count_against_its_own_successor():
    room = Room(lambda _: {}, Storage(), lambda _: None, lambda _: None)
    for name in "a-1", "b-1":
        room.set_node(name, convert(node(name, 9), Node))
    term = {"topologyKey": world.ZONE, "labelSelector": {"matchLabels": world.WEB}}
    unbound = convert(world.pod(affinity={"podAntiAffinity": {world.REQUIRED: [term]}}), Pod)
    running = Pod(replace(unbound.metadata, uid="running"), replace(unbound.spec, node_name="b-1"))
    room.occupy(running, is_new=True)
    assert room.find_node(unbound, instead_of=["running"])
    assert not room.find_node(unbound, instead_of=[])
