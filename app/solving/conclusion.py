"""From a solver's findings to the summary: the answer's scores, its verdict, and the advice."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lookout.agents.networks.compute import single_threaded
from lookout.app.api.evaluate import evaluated
from lookout.app.config.options import EvalOptions
from lookout.app.display.console import warn
from lookout.app.runs.folder import RunFolder
from lookout.app.runs.restoring import SavedPair
from lookout.app.solving.candidates import Scored, best_of
from lookout.app.solving.solver import Solver
from lookout.app.sweeps.study import ResultCache
from lookout.app.training.judging import contest_for
from lookout.evaluation.report.wording import listed
from lookout.evaluation.statistics import FIGURES
from lookout.evaluation.sweeps.intervals import paired_difference
from lookout.evaluation.verdict.checks import Evidence, Finding, verdict_on
from lookout.evaluation.verdict.rivals import confined

_CUT_SHORT = "It stopped before it had tried all its candidates."


def summary_of(solver: Solver, answer: Scored, results: ResultCache, out: Path) -> dict[str, Any]:
    """The keys of `eval`'s summary for the answer, on untouched episodes, and the solve's own."""
    run, setup = results.path(answer.candidate.run), solver.setup
    options = EvalOptions(task=setup.live_task, export=False, workers=setup.settings.workers)
    summary, _ = evaluated(run, options)
    if pooled := solver.cross_validation(answer):
        summary["records"]["cross_validation"] = pooled
    verdict = _verdict(solver, answer, summary, results)
    has_failed = verdict["status"] == "failed"
    return summary | {
        "verdict": verdict,
        "answer": {
            "kind": answer.candidate.kind,
            "description": answer.candidate.description,
            "run": run.relative_to(out.absolute()).as_posix(),
        },
        "measurements": {n: _advice(solver, answer, n, has_failed) for n in solver.on_sale},
        "candidates": [_listed(entry, entry is answer) for entry in solver.scored.values()],
        "keep": solver.kept(answer),
    }


def _verdict(
    solver: Solver, answer: Scored, summary: dict[str, Any], results: ResultCache
) -> dict[str, Any]:
    def opened(entry: Scored) -> SavedPair:
        folder = RunFolder.open(results.path(entry.candidate.run))
        return SavedPair.load(folder, warn, solver.setup.live_task, stepping=False)

    saved, sighted = opened(answer), solver.reference("sighted")
    found = solver.findings(answer) + [Finding("doubtful", _CUT_SHORT)] * (not solver.has_weighed)
    is_priced = solver.figure == "net_return"
    spec = saved.spec if is_priced else replace(saved.spec, price_scale=0.0)
    spec = replace(spec, withheld=solver.setup.spec.withheld)  # Rivals may buy all that is on sale.
    pair = confined(saved.pair, saved.spec.withheld, spec)
    trained = max(entry.candidate.run.settings.steps for entry in solver.scored.values())
    with (
        single_threaded(),
        contest_for(pair, saved.task, spec, solver.setup.settings, summary, trained) as contest,
    ):
        is_rival = is_priced and not spec.has_budget
        seeing = opened(sighted).pair.player if sighted and is_rival else None
        return verdict_on(
            Evidence(contest, summary, is_priced, lambda: seeing, solver.progress, found)
        )


def _advice(solver: Solver, answer: Scored, name: str, has_failed: bool) -> dict[str, Any]:
    """It holds as a set, since the answer itself does without all that is to be dropped."""
    orders = answer.untouched.orders[name]
    trial = solver.worth.get(name)
    matters = trial is not None and solver.matters(*trial)
    if has_failed:
        advice, trial = "unclear", None
    elif name in answer.validation.bought or orders:
        advice = "keep" if matters or name in solver.mandatory else "unclear"
    elif solver.has_weighed:
        advice = "drop"
        if trial is None:  # Another policy's lead over the answer is not this test's doing.
            trial = answer, answer
        elif matters:  # All that any policy was found to gain, with it on sale
            is_priced, sighted = solver.figure == "net_return", solver.reference("sighted")
            trial = (best_of(solver.competitors) if is_priced or not sighted else sighted), answer
    else:
        advice = "unclear"
    found: dict[str, Any] = {"advice": advice, "orders": orders, "worth": None, "outcomes": {}}
    if trial:
        with_it, without = (entry.untouched for entry in trial)
        found["worth"] = paired_difference(*(getattr(p, solver.figure) for p in (with_it, without)))
        if with_it is without:
            return found
        for outcome, values in with_it.outcomes.items():
            if difference := paired_difference(values, without.outcomes[outcome], is_outcome=True):
                found["outcomes"][outcome] = difference
    return found


def _listed(entry: Scored, chosen: bool) -> dict[str, Any]:
    candidate, played = entry.candidate, entry.validation
    means = {n: float(getattr(played, n).mean()) for n in FIGURES}
    described = candidate.description
    if candidate.kind == "network" and (withheld := candidate.run.settings.withhold):
        described += f", without {listed(withheld, 'or')}"
    described += " (the default run)" * candidate.is_usual
    about = {"kind": candidate.reference or candidate.kind, "description": described}
    effort = {"steps": candidate.steps, "episodes": len(played.net_return)}
    return about | effort | means | {"chosen": chosen}
