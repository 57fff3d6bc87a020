"""`lookout.train` and `lookout.resume`."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lookout.app.compute import single_threaded
from lookout.app.config.pricing import terms_for
from lookout.app.config.resolution import PathName, chosen_settings, resolve
from lookout.app.config.settings import Settings
from lookout.app.config.shaping import ROLES, find_shaping
from lookout.app.config.values import checked
from lookout.app.display.console import command_line, say, warn
from lookout.app.display.tables import print_summary
from lookout.app.engines import make_pair
from lookout.app.interruption import Interrupted, StopRequest
from lookout.app.loop import Loop, open_loop
from lookout.app.preflight import (
    budget_warnings,
    price_warning,
    require_memory_for_categories,
)
from lookout.app.storage import trust as signing
from lookout.app.storage.checkpoints import Checkpoints, restoring
from lookout.app.storage.files import to_json, write_atomically
from lookout.app.storage.folder import RunFolder, claimed, locked, require_unused
from lookout.app.storage.record import Record
from lookout.app.warm_start import inherited_settings, warm_start
from lookout.envs.errors import InputError
from lookout.envs.task import Task
from lookout.envs.terms import Terms
from lookout.evaluation.evaluator import evaluate_pair
from lookout.evaluation.statistics import Statistic
from lookout.reward_shaping.payoff import Shaping

_CLOSING_EPISODES = 100


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever the path of one can.

    Attributes:
        path: Its folder.
        settings: As resolved, with one attribute for each setting.
        summary: A short evaluation of its best pair, in the form that `evaluate` gives.
    """

    path: Path
    settings: Settings = field(repr=False)
    summary: dict[str, Any] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


def train(
    task: Any,
    out: PathName | None = None,
    *,
    config: PathName | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train an observer and a player.

    Args:
        task: A TASK as on the command line, or an environment, a simulator, or a factory of one.
        out: A new or empty folder; by default a fresh one under runs/.
        config: A YAML, JSON or TOML file of settings.
        quiet: Print only warnings.
        settings: The flags of `lookout train`, with underscores. They override the file.
            `player_shaping` and `observer_shaping` may also be functions of a `Payoff`.

    Raises:
        InputError: The input is wrong. Nothing was created.
        TaskError: The run failed. Its last checkpoint is intact.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once the run is saved.
    """
    live = {
        r: settings.pop(f"{r}_shaping") for r in ROLES if callable(settings.get(f"{r}_shaping"))
    }
    chosen = chosen_settings(config, settings)
    if out is not None:
        out = Path(out).expanduser()
        require_unused(out)
    earlier = RunFolder.open(chosen["init"]) if chosen.get("init") else None
    loaded, resolved = resolve(task, chosen, inherited_settings(earlier) if earlier else None)
    shaping, resolved = find_shaping(loaded, resolved, live)
    terms, warnings = terms_for(loaded, resolved)
    warnings += budget_warnings(terms)
    require_memory_for_categories(resolved, terms)
    pair = make_pair(resolved, loaded, terms)
    if resolved.init:
        earlier = earlier or RunFolder.open(resolved.init)
        warnings += warm_start(pair, earlier, loaded, terms, resolved)

    with open_loop(resolved, loaded, terms, pair, shaping) as loop:
        record, saved_settings = _described(loaded, terms, resolved, list(live))
        for warning in warnings:
            warn(warning)
        with StopRequest() as stop, claimed(out, loaded.name) as path:
            folder = RunFolder(path, record, saved_settings)
            Checkpoints(path, warn).save(loop.state_dict())
            folder.write()
            if not quiet and loop.trainer.finished:
                say(f"No role learns, so {path} only records the pair, to be evaluated.")
            elif not quiet:
                say(f"Training on {loaded.name} for {resolved.steps:,} steps, into {path}")
            with _advising_resume(folder):
                measures = resolved.observer != "none" and not loop.trainer.finished
                if measures and (caution := price_warning(loop.validation)):
                    warn(caution)
                loop.run(folder, stop, quiet)
    return _conclude(folder, loop, loaded, quiet)


def resume(
    run: PathName,
    *,
    steps: float | None = None,
    task: Any = None,
    task_args: Mapping[str, Any] | None = None,
    player_shaping: Shaping | None = None,
    observer_shaping: Shaping | None = None,
    device: str | None = None,
    trust: bool = False,
    quiet: bool = False,
) -> Run:
    """Go on from a run's last checkpoint.

    Args:
        steps: A new total, which counts the steps already taken.
        task: The task again, where it was a live object or its file has moved. So too
            `task_args`, `player_shaping` and `observer_shaping`, where they were live objects.
        device: Where the networks run from now on.
        trust: Run the code that someone else's run names.
    """
    path = RunFolder.open(run).path
    with locked(path):
        folder = _amended(RunFolder.open(path), steps=steps, device=device)
        settings = folder.settings
        given = {"player": player_shaping, "observer": observer_shaping}
        live = {role: shaping for role, shaping in given.items() if shaping is not None}
        if missing := [role for role in folder.record.live_shaping if role not in live]:
            raise InputError(
                f"The {missing[0]}'s shaping in {path} was a live Python function. "
                f"Give it again: lookout.resume(run, {missing[0]}_shaping=...)."
            )
        loaded = folder.load_task(task, checked("task_args", task_args), trust=trust)
        shaping, _ = find_shaping(loaded, settings, live)
        terms = folder.record.terms(loaded, settings)
        saved = Checkpoints(path, warn).latest()
        if steps is not None and settings.steps < saved["step"] - settings.envs:
            raise InputError(
                f"steps is the run's new total, and {path} has taken {saved['step']:,} already."
            )
        pair = make_pair(settings, loaded, terms)
        with open_loop(settings, loaded, terms, pair, shaping) as loop, StopRequest() as stop:
            with restoring(path):
                exact = loop.load_state_dict(saved)
            folder.write()
            if not (exact or loop.trainer.finished):
                warn(f"The state of {loaded.name} cannot be saved, so its episodes restart.")
            if not quiet and loop.trainer.finished:
                say(f"{path} is finished. To train it further, give a larger --steps.")
            elif not quiet:
                say(f"Resuming {path} at step {saved['step']:,} of {settings.steps:,}")
            with _advising_resume(folder):
                loop.run(folder, stop, quiet)
    return _conclude(folder, loop, loaded, quiet)


def _amended(folder: RunFolder, **changes: Any) -> RunFolder:
    update = {name: checked(name, value) for name, value in changes.items() if value is not None}
    return replace(folder, settings=folder.settings.model_copy(update=update))


def _described(
    task: Task, terms: Terms, settings: Settings, live_shaping: list[str]
) -> tuple[Record, Settings]:
    """The record and the settings as the folder will hold them, without live objects."""
    record = Record.of(task, terms, sys.argv)
    record.live_shaping = live_shaping
    arguments = {}
    for name, value in settings.task_args.items():
        try:
            arguments[name] = json.loads(json.dumps(value))
            survives = arguments[name] == _tuples_as_lists(value)  # Not so where keys are numbers
        except (TypeError, ValueError):
            survives = False
        if not survives:
            arguments.pop(name, None)
            record.live_arguments.append(name)
    settings = settings.model_copy(update={"task_args": arguments})
    record.signature = signing.sign(task.reference, settings)
    if record.signature is None and signing.named_code(task.reference, settings):
        warn(
            "Lookout cannot keep a key in your state folder, so opening this run will need "
            "--trust. To avoid that, set XDG_STATE_HOME to a folder that you can write."
        )
    return record, settings


def _tuples_as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples_as_lists(item) for key, item in value.items()}
    return [_tuples_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


@contextmanager
def _advising_resume(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        said = stop if isinstance(stop, Interrupted) else "Stopped without saving."
        say(f"{said} To go on from the last checkpoint:\n  {_next_step('resume', folder)}")
        raise


def _conclude(folder: RunFolder, loop: Loop, task: Task, quiet: bool) -> Run:
    """Evaluate the best pair briefly, on episodes apart from those that chose it."""
    trainer, settings, best = loop.trainer, folder.settings, loop.best
    trainer.pair.load_state_dict(best["pair"])
    with single_threaded():
        summary = evaluate_pair(
            *(trainer.pair, task, trainer.terms),
            episodes=min(_CLOSING_EPISODES, settings.eval_episodes),
            seed=0,
            workers=settings.workers,
            about={"checkpoint": "best", "step": best["step"]},
        )
    if miss := _missed_target(summary["cost"], settings.target_spend):
        summary.setdefault("warnings", []).append(miss)
    write_atomically(folder.path / "summary.json", f"{to_json(summary, indent=2)}\n".encode())
    for warning in summary.get("warnings", []):
        warn(warning)
    if not quiet:
        print_summary(summary)
        print(f"\nTo evaluate it in full and export what it did:\n  {_next_step('eval', folder)}")
    return Run(folder.path, settings, summary)


def _missed_target(cost: Statistic, target: float | None) -> str | None:
    if target is None or cost["ci95"][0] <= target:
        return None
    return (
        f"The best pair spends {cost['mean']:.4g} an episode, over the target of {target:g}. "
        "Prices adjust only as episodes end, so train for more steps, or set a hard --budget."
    )


def _next_step(command: str, folder: RunFolder) -> str:
    """The command to type; or the call, where the run needs live objects again."""
    record = folder.record
    needed = ["task"] * (record.task is None) + ["task_args"] * bool(record.live_arguments)
    if command == "resume":
        needed += [f"{role}_shaping" for role in record.live_shaping]
    if needed:
        function = "evaluate" if command == "eval" else command
        return f"lookout.{function}({str(folder.path)!r}, {'=..., '.join(needed)}=...)"
    trusted = signing.is_trusted(record, folder.settings)
    return command_line(command, folder.path, *["--trust"] * (not trusted))
