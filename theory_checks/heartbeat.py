"""The call that a job is making, kept where the parent process can read it after a crash or during a hang."""

from typing import Any

call: Any = [-1, -1]
"""Which of the job's tasks is running, and on which replication. In a worker this is memory shared with its parent."""
