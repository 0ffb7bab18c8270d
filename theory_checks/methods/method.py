"""A method turns samples into columns of numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from theory_checks.models.model import Model, Samples
from theory_checks.replications import Fits, Scenario


@dataclass(frozen=True, eq=False)
class Draws:
    """The samples of consecutive replications."""

    model: Model
    scenario: Scenario
    samples: Samples
    key: int
    """Identifies their random stream."""
    start: int
    """The number of the first replication."""
    is_unbatched: bool = False
    """Whether an estimator must get the samples singly, even if it can take a batch."""
    fits: Fits | None = None
    """What the method's `source` gave on them."""


class Method(ABC):
    """A function of samples, such as an estimator or the score. It may run in another process."""

    is_estimator = False
    """Whether its calls and crashes are the estimator's. Those of any other method are the model's."""
    batched = False
    """Whether it takes many samples at once. Its last digit could then depend on how the work is divided."""
    runs = 1
    """The calls that it makes on each sample."""
    source: Method | None = None
    """Another method, whose fits this one takes as input."""

    @abstractmethod
    def __call__(self, draws: Draws) -> Fits: ...
