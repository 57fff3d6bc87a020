"""Opens a run as its task, the terms of training and its best pair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from lookout.agents.pair import Pair
from lookout.app.restoring import saved_pair
from lookout.app.storage.folder import RunFolder
from lookout.envs.task import Task
from lookout.envs.terms import Terms


@dataclass(frozen=True)
class SavedPair:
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
