"""Gathers the evidence for a run's verdict, which includes a brief training of a sighted player."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from lookout.agents.acting.pair import Pair, Player
from lookout.agents.networks.compute import single_threaded
from lookout.app.config.resolution import cycles_for, settings_for
from lookout.app.config.settings import Settings
from lookout.app.display.advice import solve_command
from lookout.app.runs.building import make_pair
from lookout.app.runs.folder import RunFolder
from lookout.app.runs.logs import read_metrics
from lookout.app.training.constraints import TargetSpend
from lookout.app.training.preflight import fitted_to_copies
from lookout.app.training.runner import make_trainer
from lookout.app.training.validation import USUAL_MODES
from lookout.envs.loading.load import expecting
from lookout.envs.records.replay import for_learning
from lookout.envs.sensing.env import SensingEnv
from lookout.envs.spec.problem import ProblemSpec
from lookout.envs.spec.requirements import requirements_of
from lookout.envs.spec.task import Task
from lookout.evaluation.episode_stats import EpisodeStats
from lookout.evaluation.requirements.standing import Standing
from lookout.evaluation.verdict.checks import Evidence, Progress, verdict_on
from lookout.evaluation.verdict.contest import Contest

# As shares of the run's steps. Together they take under a fifth of its time.
_SIGHTED, _PLAYED = 1 / 10, 1 / 10
_FEWEST_EPISODES = 16
_LIKELY = 0.8  # The confidence that a rival meets a requirement. Its sample is too small for more.
_SHORTEST_DEFAULT = 4  # In first cycles: a default run has at least two.


def verdict_on_run(
    folder: RunFolder, pair: Pair, task: Task, spec: ProblemSpec, summary: Mapping[str, Any]
) -> dict[str, Any]:
    """The verdict on its best `pair`, of which `summary` is an evaluation. It reads no clock."""
    settings = folder.settings
    lines = [line for line in read_metrics(folder.path) if "evaluation" in line]
    steps = lines[-1]["step"] if lines else 0
    chooses_orders = "observer" in settings.algos or settings.single_agent
    with single_threaded(), contest_for(pair, task, spec, settings, summary, steps) as contest:
        sighted = partial(_sighted_player, task, spec, settings, steps * chooses_orders)
        progress = _progress(lines, settings, task) if settings.algos else None
        evidence = Evidence(contest, summary, chooses_orders, sighted, progress)
        verdict = verdict_on(replace(evidence, has_learned=bool(settings.algos)))
    return verdict | {"next": solve_command(folder, task.domain)}


@contextmanager
def contest_for(
    pair: Pair,
    task: Task,
    spec: ProblemSpec,
    settings: Settings,
    summary: Mapping[str, Any],
    trained: int,
) -> Iterator[Contest]:
    """In proportion to the steps that were `trained`. Rivals must keep the run's constraints."""
    target, found = settings.target_spend, summary.get("requirements", {})
    spend = TargetSpend(target, spec, pair.observer, settings.steps) if target else None
    requirements = [
        replace(each, amount=found[each.text]["bound"], rules=None)
        for each in requirements_of(list(found), task.domain)
        if found[each.text]["bound"] is not None
    ]

    def allows(episodes: EpisodeStats) -> bool:
        statuses = (Standing.of(each, episodes, None).status(_LIKELY) for each in requirements)
        return all(s == "met" for s in statuses) and (spend is None or spend.met(episodes))

    with Contest(
        *(pair, expecting(task, _PLAYED * trained / 2), spec),
        steps=int(_PLAYED * trained),
        fewest=max(min(settings.eval_episodes, _FEWEST_EPISODES * (1 + 7 * task.batched)), 2),
        length=summary["length"]["mean"],
        workers=settings.workers,
        allows=allows,
        outcomes=[each.outcome for each in requirements],
    ) as contest:
        yield contest


def is_short(task: Task, settings: Settings, steps: int) -> bool:
    """Whether a default run of this kind would never stop so soon."""
    return steps < _SHORTEST_DEFAULT * int(cycles_for(task, settings).get("first_cycle", 0))


def _progress(lines: list[dict[str, Any]], settings: Settings, task: Task) -> Progress | None:
    """Its last stretch is its last cycle, or else its last fifth, or half of a short run."""
    if not lines:
        return None
    steps = lines[-1]["step"]
    short = is_short(task, settings, steps) and steps >= settings.steps
    since = steps * (0.55 if short else 0.85)
    if settings.first_cycle and steps > 2 * settings.first_cycle:
        since = steps / 3 + settings.envs * settings.rollout
    scores = {line["step"]: line["evaluation"]["net_return"] for line in lines}
    before = [step for step in scores if step <= since] or [steps]
    counts = [line["evaluation"].get("episodes", settings.eval_episodes) for line in lines]
    return Progress(
        since=before[-1],
        earlier=max(scores[step] for step in before),
        chosen=scores.get(lines[-1]["evaluation"]["best_step"], scores[steps]),
        last=scores[steps],
        episodes=counts[len(before) - 1],
        is_short=short,
    )


def _sighted_player(task: Task, spec: ProblemSpec, run: Settings, steps: int) -> Player | None:
    """With default settings, whatever the run's were. None where it would not be a fair one."""
    usual = cycles_for(task, run)
    is_brief = steps < usual.get("first_cycle", steps + 1)
    if spec.has_budget or "player" not in run.algos or is_brief:
        return None
    chosen = {
        name: getattr(run, name) for name in ("seed", "episodic", "device", "workers", "require")
    }
    chosen |= {"observer": "full", "player_cost_share": 0.0, "algo": run.algo_of("player")}
    chosen["steps"] = length = int(_SIGHTED * steps)
    chosen["opening"] = min(usual.get("opening", 0), length // 2)
    settings = fitted_to_copies(settings_for(task, chosen, {}), task, ())
    pair = make_pair(settings, task, spec)
    learned_on = expecting(for_learning(task), length, unpaired=True)
    with SensingEnv(learned_on, spec, settings.envs, settings.workers) as sensing:
        trainer = make_trainer(settings, pair, sensing, task.domain.shaping, task.domain.outcomes)
        while not trainer.finished:
            trainer.iterate()
    pair.play_in(USUAL_MODES)
    return pair.player
