"""What learning from one rollout while the next is played would gain, at the most.

It only times the work. The actors change under the rollout, so what they learn is of no use.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from lookout.agents.algorithms.rollout import RolloutBuffer
from lookout.app.config.pricing import spec_for
from lookout.app.config.resolution import resolve
from lookout.app.runs.building import make_pair
from lookout.app.training.runner import open_runner

REPEATS, ROLLOUTS = 5, 6


def speed_up(task: str, **chosen: Any) -> float:
    """The rate with a thread for each role's update beside the rollout, over that by turns."""
    loaded, settings = resolve(task, chosen | {"opening": 0})
    spec, _ = spec_for(loaded, settings)
    pair = make_pair(settings, loaded, spec)
    with open_runner(settings, loaded, spec, pair, {}) as runner, ThreadPoolExecutor(2) as threads:
        trainer: Any = runner.trainer
        learners = trainer.learners
        spare = {
            role: RolloutBuffer(one.policy, settings.rollout, settings.envs, one.setup.state_size)
            for role, one in learners.items()
        }

        def seconds(overlapping: bool) -> float:
            rollout, start = trainer.collect(settings.rollout, learners), time.perf_counter()
            for _ in range(ROLLOUTS):
                updates = threads.map(trainer._update, learners, [rollout] * len(learners))
                if not overlapping:
                    list(updates)
                rollout = trainer.collector.collect(settings.rollout, spare, trainer.reward)
                list(updates)
                for role, one in learners.items():
                    one.buffer, spare[role] = spare[role], one.buffer
            return time.perf_counter() - start

        trainer.iterate()
        return median(seconds(False) / seconds(True) for _ in range(REPEATS))
