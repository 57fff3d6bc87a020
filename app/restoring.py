"""A run's saved pair, ready to play on the terms of training or on others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from lookout.agents.pair import Pair
from lookout.app.engines import make_pair
from lookout.app.storage.checkpoints import Checkpoints, restoring
from lookout.app.storage.folder import RunFolder
from lookout.envs.errors import unknown
from lookout.envs.task import Task
from lookout.envs.terms import Terms


@dataclass(frozen=True)
class SavedPair:
    """A run as its task, the terms of training and its best pair."""

    folder: RunFolder
    task: Task
    terms: Terms
    pair: Pair
    step: int

    @classmethod
    def load(
        cls,
        folder: RunFolder,
        warn: Callable[[str], None],
        task: Any = None,
        task_args: Mapping[str, Any] | None = None,
        trust: bool = False,
    ) -> Self:
        """On the CPU, wherever it was trained. `task` is the run's own task, given again."""
        loaded = folder.load_task(task, task_args, trust=trust)
        terms = folder.record.terms(loaded, folder.settings)
        return cls(folder, loaded, terms, *saved_pair(folder, loaded, terms, "best", "cpu", warn))


def require_checkpoint_name(checkpoint: str) -> None:
    if checkpoint not in ("best", "last"):
        raise unknown("checkpoint", checkpoint, ("best", "last"))


def saved_pair(
    folder: RunFolder,
    task: Task,
    terms: Terms,
    checkpoint: str,
    device: str,
    warn: Callable[[str], None],
) -> tuple[Pair, int]:
    """The "best" or "last" pair, and the step that it is from.

    Its inputs keep the layout and the scales of training. Only its clock follows `terms`.
    """
    checkpoints = Checkpoints(folder.path, warn)
    saved = checkpoints.best() if checkpoint == "best" else checkpoints.last()
    trained = folder.record.terms(task, folder.settings)
    # Without a limit the clock counts up, which is another input.
    if terms.max_episode_steps is not None and trained.max_episode_steps is not None:
        trained = replace(trained, max_episode_steps=terms.max_episode_steps)
    pair = make_pair(folder.settings.model_copy(update={"device": device}), task, trained)
    with restoring(folder.path):
        pair.load_state_dict(saved["pair"])
    return pair, saved["step"]


def on_variant(terms: Terms, task: Task) -> Terms:
    """A variant brings its own step limit and safety rules. The prices stay the run's."""
    limit, rules = task.domain.max_episode_steps, tuple(task.domain.safety)
    return replace(terms, max_episode_steps=limit, safety_rules=rules)
