"""The command line and the table that the studies share."""

import argparse
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

from scipy import stats
from threadpoolctl import threadpool_limits

_SURPRISE = 1e-3


@dataclass
class Study:
    seed: int
    scale: float
    keyword: str
    breaches: int = 0

    @classmethod
    def from_command_line(cls, description: str | None) -> Study:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--scale", type=float, default=1, help="a multiple of every case's number of runs")
        parser.add_argument("-k", dest="keyword", default="", help="only the rows whose name contains this")
        threadpool_limits(1)
        return cls(**vars(parser.parse_args()))

    def selected(self, cases: Iterable[Any]) -> list[Any]:
        return [case for case in cases if self.keyword in case.id]

    def scaled(self, runs: int) -> int:
        return ceil(self.scale * runs)

    def marked(self, figure: object, is_breach: bool) -> str:
        self.breaches += int(is_breach)
        return f"{figure} BREACH" if is_breach else str(figure)

    def judged(self, count: int, runs: int, promised: float) -> str:
        """The count, marked if it is more than chance explains at the promised rate."""
        return self.marked(count, is_surprising(count, runs, promised))

    def finish(self) -> None:
        print(f"\n{self.breaches} breaches, in {time.process_time():.0f} CPU seconds.")
        sys.exit(bool(self.breaches))


def is_surprising(count: int, runs: int, promised: float) -> bool:
    return stats.binom.sf(count - 1, runs, promised) < _SURPRISE


def header(*names: object) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
