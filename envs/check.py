"""Tells a task's author what is wrong with it, before any training.

The dynamics are tried with random actions and full sight; then the domain's rules are tried
through the sensing core, with random orders.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from lookout.envs.actions import action_bounds, as_actions, blank_actions
from lookout.envs.adapters.gym_batch import GymBatch
from lookout.envs.arrays import Array, Floats
from lookout.envs.catalogue import Catalogue
from lookout.envs.domain import ObserverRule, PlayerRule
from lookout.envs.errors import InputError, TaskError, suggestion
from lookout.envs.faults import describe
from lookout.envs.safety import SafetyRule
from lookout.envs.sensing import Sensing
from lookout.envs.task import Batch, Task
from lookout.envs.terms import Terms
from lookout.reward_shaping.payoff import Payoff, Shaping

_LONG_TRIAL = 1000  # steps of each copy, at most
_SHORT_TRIAL = 60
_MOST_NAMES_LISTED = 5


@dataclass(frozen=True)
class Finding:
    """An error stops or spoils training. A warning may be what the author meant."""

    severity: Literal["error", "warning"]
    message: str


def check_task(task: Task) -> list[Finding]:
    """All that seems wrong with a task, errors first."""
    try:
        trial = _try(task, steps=min(3 * _limit(task), _LONG_TRIAL), limit=_limit(task))
        findings = [
            *_check_values(task, trial),
            *_check_endings(task, trial),
            *_check_info(task, trial),
            *_check_prices(task, trial),
        ]
        if np.isfinite(trial.states).all() and np.isfinite(trial.rewards).all():
            findings += [*_check_seeding(task), *_check_memory(task), *_check_rules(task)]
    except (InputError, TaskError) as error:
        return [Finding("error", str(error))]
    return sorted(findings, key=lambda finding: finding.severity)


@dataclass
class _Trial:
    """What random play showed."""

    states: list[Floats] = field(default_factory=list)  # [B, F]; before and after each step
    rewards: list[Floats] = field(default_factory=list)  # [B]
    ended_by_itself: bool = False
    reset_keys: set[str] = field(default_factory=set)
    step_keys: set[str] = field(default_factory=set)
    text_keys: set[str] = field(default_factory=set)
    bounds: tuple[Floats, Floats] | None = None

    def equals(self, other: "_Trial") -> bool:
        pairs = ((self.states, other.states), (self.rewards, other.rewards))
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)


def _try(task: Task, steps: int, limit: int, seed: int = 0, in_unison: bool = False) -> _Trial:
    """Play at random. `in_unison` gives all copies the same actions and time limit."""
    size, rng, trial = _copies(task), np.random.default_rng(0), _Trial()
    # Staggered first episodes make sure that some resets are of single rows, as in training.
    age = np.zeros(size, int) if in_unison else np.arange(size) * limit // (2 * size)
    outcome_keys = [outcome.key for outcome in task.domain.outcomes]
    with closing(task.make_batch(size, 0)) as batch:
        trial.bounds = batch.flattener.bounds() if isinstance(batch, GymBatch) else None
        state = _start(batch, size, seed)
        trial.reset_keys.update(batch.info_keys())
        for _ in range(steps):
            actions = _random_actions(task.action_space, size, rng)
            result = batch.step(actions[[0] * size] if in_unison else actions)
            trial.states += [state, result.state]
            trial.rewards.append(result.reward)
            trial.step_keys.update(batch.info_keys())
            info = batch.info(outcome_keys)
            trial.text_keys.update(key for key in info if info[key].dtype.kind not in "biuf")
            ended = result.terminated | result.truncated
            trial.ended_by_itself |= bool(ended.any())
            age += 1
            state, rows = result.state.copy(), np.flatnonzero(ended | (age >= limit))
            if len(rows):
                state[rows], age[rows] = batch.reset(rows), 0
    return trial


def _check_values(task: Task, trial: _Trial) -> Iterator[Finding]:
    features = task.domain.catalogue().features
    values = np.concatenate(trial.states)  # [N, F]
    finite = np.isfinite(values)
    off_levels, negative, outside = np.zeros((3, *values.shape), bool)
    for index, feature in enumerate(features):
        column, levels = values[:, index], feature.categories
        if levels:
            off_grid = np.nan_to_num(column - levels.start) % levels.step != 0
            off_levels[:, index] = off_grid | (column < levels[0]) | (column > levels[-1])
        negative[:, index] = feature.log & (column < 0)
    if trial.bounds is not None:
        low, high = trial.bounds
        rounding = 1e-6 * np.abs(np.nan_to_num(values))  # Bounds are often float32.
        outside = ((values < low - rounding) | (values > high + rounding)) & ~off_levels

    def examples(wrong: Array) -> str:
        columns = np.flatnonzero(wrong.any(axis=0))
        return _listed([f"{features[i].name} = {values[wrong[:, i], i][0]:g}" for i in columns])

    if found := examples(~finite):
        yield Finding("error", f"The state is not finite: {found}. Buying such a value ends a run.")
    if found := examples(off_levels & finite):
        yield Finding("error", f"Categories leave their levels: {found}. Correct one or the other.")
    if found := examples(negative & finite):
        yield Finding("error", f"Features with log=True are negative: {found}. Drop log=True.")
    if found := examples(outside & finite):
        yield Finding("warning", f"Values lie outside the observation space: {found}. Widen it.")
    rewards = np.array(trial.rewards)
    if len(wrong_rewards := rewards[~np.isfinite(rewards)]):
        yield Finding("error", f"A reward was {wrong_rewards[0]}. Every reward must be finite.")


def _check_endings(task: Task, trial: _Trial) -> Iterator[Finding]:
    if task.domain.max_episode_steps is not None:
        return
    advice = "Set max_episode_steps in the domain, or pass --max-episode-steps."
    if task.domain.finite_horizon:
        yield Finding("error", f"The domain has a finite horizon but no step limit. {advice}")
    elif not trial.ended_by_itself:
        yield Finding("warning", f"No episode ended in {_LONG_TRIAL} random steps. {advice}")


def _check_info(task: Task, trial: _Trial) -> Iterator[Finding]:
    for outcome in task.domain.outcomes:
        start = f"The outcome {outcome.name!r} reads info[{outcome.key!r}]"
        if outcome.key not in trial.step_keys:
            nearest = suggestion(outcome.key, sorted(trial.step_keys))
            yield Finding("error", f"{start}, which no step gave. {nearest}")
        elif outcome.key in trial.text_keys:
            yield Finding("error", f"{start}, which is text. Make it a number or a flag.")
    for key in task.domain.attributes:
        if key not in trial.reset_keys:
            nearest = suggestion(key, sorted(trial.reset_keys))
            yield Finding("error", f"The attribute {key!r} is not in the info of reset. {nearest}")


def _check_prices(task: Task, trial: _Trial) -> Iterator[Finding]:
    catalogue = task.domain.catalogue()
    if hidden := _listed(catalogue.unrevealed):
        yield Finding(
            "warning", f"No measurement reveals {hidden}. Add one, or make the feature free."
        )
    full_cost = task.domain.price_scale * (catalogue.prices.sum() + catalogue.fee)
    largest_reward = np.abs(trial.rewards).max()
    if 0 < largest_reward < full_cost:
        yield Finding(
            "warning",
            f"Measuring everything costs {full_cost:g} a step, but no reward in random play was "
            f"larger than {largest_reward:g} either way. Agents may learn to end episodes early; "
            "if that is not meant, lower the prices or price_scale.",
        )


def _check_seeding(task: Task) -> Iterator[Finding]:
    limit = min(_limit(task), _SHORT_TRIAL // 2)
    first, again, other = (_try(task, _SHORT_TRIAL, limit, s, in_unison=True) for s in (1, 1, 2))
    source = (
        "the `rng` argument" if task.batched else "self.np_random, after super().reset(seed=seed)"
    )
    states, rewards = np.array(first.states), np.array(first.rewards)
    if not first.equals(again):
        yield Finding(
            "error", f"The same seed gave different episodes. Draw all randomness from {source}."
        )
    elif (states == states[:, :1]).all() and (rewards == rewards[:, :1]).all():
        cause = "whatever the seed" if first.equals(other) else "although the seed matters"
        yield Finding(
            "warning",
            f"All copies played the same episodes, {cause}. If the task has no randomness, a "
            f"blind schedule solves it. Otherwise draw for each episode from {source}.",
        )


def _check_memory(task: Task) -> Iterator[Finding]:
    """A simulator that remembers on `self` mixes up batches and cannot be resumed."""
    if not task.batched:
        return
    size = _copies(task)
    actions = _random_actions(task.action_space, size, np.random.default_rng(0))
    with closing(task.make_batch(size, 0)) as batch:
        _start(batch, size, seed=0)
        if (saved := batch.state_dict()) is None:
            yield Finding("warning", "Runs resume exactly only if all variables hold numbers.")
            return
        first = batch.step(actions)
        batch.load_state_dict(saved)
        if not all(map(np.array_equal, first, batch.step(actions))):
            yield Finding(
                "error",
                "A step from the same variables and generator gave another result. Keep all "
                "that changes in `variables`, not on `self`.",
            )


def _check_rules(task: Task) -> Iterator[Finding]:
    """Each rule is tried alone, so that a finding can name it."""
    domain = task.domain
    rules: dict[str, Callable[[], None]] = {}
    for name, observer in domain.observers.items():
        rules[f"The observer {name!r}"] = partial(_play, task, observer=observer)
    for name, player in domain.players.items():
        rules[f"The player {name!r}"] = partial(_play, task, player=player)
    for role, shaping in domain.shaping.items():
        rules[f"The shaping of the {role}"] = partial(_play, task, shaping=shaping)
    for number, rule in enumerate(domain.safety, 1):
        rules[f"Safety rule {number} ({type(rule).__name__})"] = partial(_play, task, safety=[rule])
    findings = [finding for label, play in rules.items() for finding in _attempt(label, play)]
    if len(domain.safety) > 1 and not findings:
        findings += _attempt("The set of safety rules", partial(_play, task, safety=domain.safety))
    yield from findings


def _attempt(label: str, play: Callable[[], None]) -> Iterator[Finding]:
    try:
        play()
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TaskError) else describe(error)
        yield Finding("error", f"{label} fails. {cause}")


def _play(
    task: Task,
    observer: ObserverRule | None = None,
    player: PlayerRule | None = None,
    shaping: Shaping | None = None,
    safety: Sequence[SafetyRule] = (),
) -> None:
    """Run some rules, with chance in the place of the others. Raises what they do wrong."""
    size, space, rng = _copies(task), task.action_space, np.random.default_rng(0)
    terms = Terms.of(replace(task, domain=replace(task.domain, safety=safety)))
    with Sensing(task, terms, size) as sensing:
        sensing.seed(0)
        for _ in range(_SHORT_TRIAL):
            known = sensing.known
            if observer:
                _require_orders(observer(known), terms.catalogue, size)
            sensing.order(rng.random(known.prices.shape) < 0.5)
            wish = player(known) if player else _random_actions(space, size, rng)
            action = _valid(space, terms.safety.permitted(known, _valid(space, wish, size)), size)
            step = sensing.advance(action)
            if shaping:
                cost = terms.price_scale * step.cost
                payoff = Payoff(
                    step.task_reward, cost, step.state, step.next_state, step.terminated
                )
                _require_one_each(shaping(payoff), size, "Its reward")


def _require_orders(orders: object, catalogue: Catalogue, size: int) -> None:
    if not isinstance(orders, Mapping):
        raise TaskError("It must return a dict from names of measurements to flags.")
    for name, wanted in orders.items():
        catalogue.measurement_index(name)
        _require_one_each(wanted, size, f"Its order of {name!r}")


def _valid(space: gym.Space[Any], actions: Any, size: int) -> Array:
    try:
        return as_actions(space, actions, size)
    except (TypeError, ValueError) as error:
        raise TaskError(f"It gives no valid action: {error}.") from error


def _require_one_each(values: Any, size: int, what: str) -> None:
    array = np.asarray(values, np.float64)
    if array.shape not in ((), (size,)):
        raise TaskError(f"{what} has shape {array.shape}; {size} episodes need ({size},).")
    if not np.isfinite(array).all():
        raise TaskError(f"{what} is not finite.")


def _start(batch: Batch, size: int, seed: int) -> Floats:
    batch.seed(seed)
    return batch.reset(np.arange(size))


def _copies(task: Task) -> int:
    """Few, but not as many as there are features, or swapped axes would go unnoticed."""
    return 6 if len(task.domain.features) == 5 else 5


def _limit(task: Task) -> int:
    return task.domain.max_episode_steps or _LONG_TRIAL


def _random_actions(space: gym.Space[Any], count: int, rng: np.random.Generator) -> Array:
    actions = blank_actions(space, count)
    low, high = (bound.astype(np.float64) for bound in action_bounds(space))
    low = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
    high = np.where(np.isfinite(high), high, np.maximum(low, -1) + 2)
    if actions.dtype.kind == "f":
        actions[:] = rng.uniform(low, high, actions.shape)
    else:
        actions[:] = np.floor(rng.uniform(low, high + 1, actions.shape))
    return actions


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMES_LISTED
    return ", ".join(items[:_MOST_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
