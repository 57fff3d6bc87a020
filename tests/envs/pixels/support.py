"""Pairs and trainers for image tasks."""

import numpy as np

from lookout.app.config.pricing import spec_for
from lookout.app.config.resolution import chosen_settings, resolve
from lookout.app.runs.building import make_pair
from lookout.app.training.runner import make_trainer
from lookout.envs.sensing.env import SensingEnv

TINY = {"steps": 128, "envs": 4, "rollout": 8, "hidden": 8, "evaluations": 1, "eval_episodes": 2}
TINY |= {"minibatches": 2, "threads": 1}


def prepared(task, **changes):
    """The settings, a new pair, and the sensing core at the start of its first episodes."""
    loaded, settings = resolve(task, chosen_settings(None, TINY | changes))
    spec, _ = spec_for(loaded, settings)
    sensing = SensingEnv(loaded, spec, settings.envs, settings.workers)
    sensing.seed(0)
    return settings, make_pair(settings, loaded, spec), sensing


def trainer_for(task, **changes):
    return make_trainer(*prepared(task, **changes), {})


def turns(pair, sensing, steps):
    """Gives the step's true frames and what the player knew, then the step."""
    context = pair.new_context(sensing.num_envs, np.random.default_rng(0))
    for _ in range(steps):
        _, action = pair.take_turns(sensing.sensors, context)
        seen = sensing.sensors.frames, sensing.known.take(np.arange(sensing.num_envs))
        step = sensing.advance(action)
        context.forget(step.ended)
        yield *seen, step
