"""Send the checks of one group to one xdist worker, where they share their fits. This changes no result.

This is the only module that uses xdist's internals, and tests/gate/test_scheduling.py fails if they change. The public
alternative, `--dist loadgroup`, would also change how the project's other tests are scheduled.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

_MIN_QUEUE_LENGTH = 2
"""An xdist worker starts a test only once it has received the next one."""


def open_worker_channel(node: Any, callback: Callable[[Any], None]) -> Any:
    """Return an execnet channel to the worker `node`. `callback` receives each value that the worker sends."""
    channel = node.gateway.newchannel()
    channel.setcallback(callback)
    return channel


def uses_loadgroup(worker_config: pytest.Config) -> bool:
    """Whether the run has `--dist loadgroup`. A worker's own `dist` option is always "no"."""
    return worker_config.getoption("loadgroup")


def adapt_scheduler(scheduler: Any, config: pytest.Config, log: Any, manifest: Mapping[str, Any]) -> Any:
    """Replace xdist's default scheduler. Any other was chosen by the user, and is returned unchanged."""
    if type(scheduler) is LoadScheduling:
        return GroupedLoadScheduling(config, log, manifest)
    return scheduler


class GroupedLoadScheduling(LoadScheduling):
    def __init__(self, config: pytest.Config, log: Any, manifest: Mapping[str, Any]) -> None:
        super().__init__(config, log)
        self.manifest = manifest

    def _send_tests(self, node: Any, num: int) -> None:
        if not self.manifest["selected"]:
            super()._send_tests(node, num)
            return
        queue = self.node2pending[node]
        target_length = len(queue) + num
        while self.pending and len(queue) < target_length:
            batch_size = 1
            if group := self._get_group(self.pending[0]):
                if len(queue) >= _MIN_QUEUE_LENGTH:
                    break  # The group goes to the next idle worker.
                self.pending.sort(key=lambda index: self._get_group(index) != group)
                batch_size = sum(self._get_group(index) == group for index in self.pending)
            super()._send_tests(node, batch_size)

    def _get_group(self, index: int) -> str:
        assert self.collection is not None
        _, group = self.manifest["selected"].get(self.collection[index], ("", ""))
        return group
