"""The xdist internals that `pytest_plugin/scheduling.py` uses. test_plugin.py runs them with real workers."""

from types import SimpleNamespace
from unittest.mock import Mock

from xdist.remote import setup_config

from theory_checks.pytest_plugin.scheduling import GroupedLoadScheduling, uses_loadgroup


def test_group_is_sent_to_one_worker():
    node_ids = [f"{group}{index}" for index in range(3) for group in "abc"]
    manifest = {"selected": {node_id: (node_id, node_id[0]) for node_id in node_ids}}
    options = {"tx": ["3*popen"], "maxschedchunk": None}
    config = SimpleNamespace(getvalue=options.get, getoption=options.get)
    scheduler = GroupedLoadScheduling(config, None, manifest)
    workers = [Mock(shutting_down=False) for _ in range(3)]
    for worker in workers:
        scheduler.add_node(worker)
        scheduler.add_node_collection(worker, node_ids)
    scheduler.schedule()
    batches = [[call.args[0] for call in worker.send_runtest_some.call_args_list] for worker in workers]
    assert batches == [[[0, 3, 6]], [[1, 4, 7]], [[2, 5, 8]]]


def test_worker_detects_loadgroup():
    for mode in ("load", "loadgroup"):
        option = SimpleNamespace(dist=mode)
        config = SimpleNamespace(option=option, getvalue=vars(option).get, getoption=vars(option).__getitem__)
        setup_config(config, None)
        assert uses_loadgroup(config) == (mode == "loadgroup")
