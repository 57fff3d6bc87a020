"""How long a run goes on. Its schedules run anew in cycles, each three times as long as the last.

Every cycle ends with a settled pair, so the run can stop after any of them (warm restarts, as in
Loshchilov and Hutter 2017).
"""

from dataclasses import dataclass

from lookout.agents.algorithms.settings import LearnerSettings
from lookout.envs.base.arrays import Floats
from lookout.evaluation.statistics import advantage

GROWTH = 3


@dataclass
class Cycle:
    """The steps that the schedules span at present. A run of an exact length has one cycle.

    Attributes:
        before: The net returns, by validation episode, of the pair that it has to beat.
    """

    start: int
    end: int
    before: Floats | None = None

    def progress(self, steps: int) -> float:
        """How far the schedules have got, from 0 to 1."""
        return min((steps - self.start) / max(self.end - self.start, 1), 1.0)

    def gained(self, net_return: Floats, negligible: float) -> bool:
        """Whether its last pair may have gained more than that. Noise counts in its favour."""
        if self.before is None:
            return True
        gain, error = advantage(net_return, self.before)
        return gain + error > negligible

    def following(self, steps: int, most: int, before: Floats | None) -> "Cycle":
        """The next one, which begins at `steps` and ends by `most`."""
        return Cycle(steps, min(steps + GROWTH * (self.end - self.start), most), before)


def first_cycle(settings: LearnerSettings) -> Cycle:
    """That of a new run."""
    return Cycle(0, min(settings.first_cycle or settings.steps, settings.steps))


def cycle_ends(settings: LearnerSettings) -> list[int]:
    """The steps at which a run that goes on to `steps` could have stopped."""
    cycles = [first_cycle(settings)]
    while (last := cycles[-1]).end < settings.steps:
        cycles.append(last.following(last.end, settings.steps, None))
    return [cycle.end for cycle in cycles]


def shortened_to(settings: LearnerSettings, steps: int) -> int | None:
    """The `steps` of the same run within so many. None if that would leave only its first cycle."""
    if steps >= settings.steps:
        return settings.steps
    ends = [end for end in cycle_ends(settings) if end <= steps]
    if len(ends) < 2:
        return None
    # A last cycle that is shorter than the one before it would not get back to that one's pair.
    return steps if steps - ends[-1] >= ends[-1] - ends[-2] else ends[-1]
