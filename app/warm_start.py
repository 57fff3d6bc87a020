"""--init: starting from the best pair of an earlier run."""

from typing import Any

import numpy as np

from lookout.agents.pair import Pair
from lookout.app.config.settings import Settings
from lookout.app.display.console import warn
from lookout.app.storage.checkpoints import Checkpoints
from lookout.app.storage.folder import RunFolder
from lookout.envs.errors import InputError
from lookout.envs.task import Task
from lookout.envs.terms import Terms

_INHERITED = ("hidden", "memory", "masking", "last_action")
_SHAPING_THE_NETWORKS = (*_INHERITED, "single_agent")
_ADDING_INPUTS = ("budget", "step_budget", "price_range")


def inherited_settings(earlier: RunFolder) -> dict[str, Any]:
    """What the new networks must have in common with the earlier ones."""
    return {name: getattr(earlier.settings, name) for name in _INHERITED}


def warm_start(
    pair: Pair, earlier: RunFolder, task: Task, terms: Terms, settings: Settings
) -> None:
    """Load the weights and normalisers of each role that has a network in both runs."""
    refusal = f"Cannot start from {earlier.path}"
    if difference := earlier.record.difference(task):
        raise InputError(f"{refusal}, because {task.name} is not like its task: {difference}.")
    saved = Checkpoints(earlier.path, warn).best()["pair"]
    if settings.freeze in pair.policies and settings.freeze not in saved:
        raise InputError(f"{refusal}: it has no learned {settings.freeze} to freeze.")
    shared = {role: policy for role, policy in pair.policies.items() if role in saved}
    if not shared:
        raise InputError(f"{refusal}: no role is learned both there and here.")
    sold = [measurement.name for measurement in earlier.record.measurements]
    orders = "observer" in shared or settings.single_agent
    if orders and sold != terms.catalogue.measurement_names:
        raise InputError(
            f"{refusal}: its observer chooses among {', '.join(sold)}, and this one among "
            f"{', '.join(terms.catalogue.measurement_names)}."
        )
    for role, policy in shared.items():
        if _shapes(saved[role]) != _shapes(policy.state_dict()):
            causes = _causes(earlier.settings, settings)
            raise InputError(f"{refusal}: its {role}'s network has another shape. {causes}")
        policy.load_state_dict(saved[role])


def _shapes(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _shapes(part) for name, part in state.items()}
    return np.shape(state)


def _causes(there: Settings, here: Settings) -> str:
    def absent(settings: Settings, name: str) -> bool:
        return getattr(settings, name) in (None, {})

    names = [name for name in _SHAPING_THE_NETWORKS if getattr(there, name) != getattr(here, name)]
    names += [name for name in _ADDING_INPUTS if absent(there, name) != absent(here, name)]
    causes = [f"{n} is {getattr(there, n)} there and {getattr(here, n)} here." for n in names]
    return " ".join(causes) or (
        "Its inputs depend on price ranges, delays, safety rules and whether the time limit counts."
    )
