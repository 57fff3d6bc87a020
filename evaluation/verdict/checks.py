"""The questions that a verdict asks. Each gives findings, and the gravest of them decides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from lookout.agents.acting.pair import Player
from lookout.evaluation.records.tally import about_give_aways, coverage_in_brief
from lookout.evaluation.report.wording import capitalized, number
from lookout.evaluation.statistics import Statistic, describe
from lookout.evaluation.verdict import rivals
from lookout.evaluation.verdict.contest import Contest, Match
from lookout.evaluation.verdict.repeats import replayed_cases

Status = Literal["sound", "doubtful", "failed"]

_OF_THE_MARGIN, _OF_THE_SPEND = 0.02, 0.1  # The lesser of these is too little to matter.
_COLLAPSE = 0.25  # As a share of the margin
_MOST_STARTS = 2000
_FEWEST_CASES = 30


class Finding(NamedTuple):
    """One sentence, and the best status that it leaves."""

    status: Status
    reason: str


@dataclass(frozen=True)
class Progress:
    """Mean net returns on validation episodes, late in training.

    Attributes:
        earlier: The highest before its last stretch, which began at the step `since`.
        chosen: That of the pair that is judged.
        last: That of the last pair.
        episodes: The fewest behind any of them.
        is_short: It trained for less than a default run ever does.
    """

    since: int
    earlier: float
    chosen: float
    last: float
    episodes: int
    is_short: bool


@dataclass(frozen=True)
class Evidence:
    """All that the checks may draw on.

    Attributes:
        summary: Of the pair on untouched episodes.
        chooses_orders: The observer is Lookout's choice, and not one that the user gave.
        find_sighted: Gives a player that was trained with everything in sight, if there is one.
        found: What the caller has found already.
        has_learned: False for a pair of rules that the user gave.
    """

    contest: Contest
    summary: Mapping[str, Any]
    chooses_orders: bool
    find_sighted: Callable[[], Player | None] = lambda: None
    progress: Progress | None = None
    found: Sequence[Finding] = field(default_factory=list)
    has_learned: bool = True

    @cached_property
    def sighted(self) -> Player | None:
        """It may have to be trained, so only a check that needs it asks."""
        return self.find_sighted()

    @cached_property
    def floor(self) -> Match | None:
        """The best of random play and the constant actions."""
        return self.contest.strongest(rivals.aimless(self.contest.spec, self.contest.task.domain))

    @cached_property
    def margin(self) -> float:
        """The pair's lead over that; without one, the spread of its own returns."""
        spread = float(self.contest.own.net_return.std())
        return max(self.floor.lead["mean"], 0.0) if self.floor else spread

    @cached_property
    def tolerance(self) -> float:
        """A net return that is too little to matter."""
        spend = self.contest.spec.price_scale * float(self.contest.own.cost.mean())
        return min(_OF_THE_MARGIN * self.margin, _OF_THE_SPEND * spend or float("inf"))

    @cached_property
    def shortfall(self) -> Statistic | None:
        """The sighted player's task return less the pair's."""
        if self.sighted is None:
            return None
        seeing = self.contest.final(rivals.sighted(self.sighted))
        return describe(seeing.task_return - self.contest.own.task_return)


def _beats_aimless_play(evidence: Evidence) -> Iterator[Finding]:
    if (floor := evidence.floor) is None:
        return
    low, high = floor.lead["ci95"]
    if low > 0:
        lead = f"by {_sized(floor.lead)} in net return"
        yield Finding("sound", f"It beats random play and constant actions, {lead}.")
    elif high < 0:
        yield Finding("failed", f"{capitalized(floor.rival)} beats it, by {_sized(floor.lead)}.")
    elif evidence.contest.task.cases and _tells_nothing(evidence):
        nothing = f"No column was found to tell the label better than {floor.rival}"
        yield Finding("doubtful", f"{nothing}, so it buys nothing and claims no skill.")
    elif not (seen := evidence.shortfall) or seen["ci95"][0] <= 0:
        yield Finding("failed", f"It does not clearly beat {floor.rival}, so it shows no skill.")
    elif evidence.contest.own.orders.any():  # Else a constant may be all that the prices leave.
        yield Finding("failed", f"It does not clearly beat {floor.rival}, but {_gain(seen)}.")


def _tells_nothing(evidence: Evidence) -> bool:
    """Whether it buys nothing, and a player that sees everything does no better."""
    seen = evidence.shortfall
    return bool(seen and seen["ci95"][0] <= 0 and not evidence.contest.own.orders.any())


def _beats_the_domains_rules(evidence: Evidence) -> Iterator[Finding]:
    contest = evidence.contest
    rules = rivals.domain_rules(contest.pair, contest.spec, contest.task.domain)
    if match := contest.strongest(rules):
        fine = f"It is not clearly behind the task's own rules: its lead is {_signed(match.lead)}."
        yield _beaten_by(match, evidence) or Finding("sound", fine)


def _nears_the_sighted_player(evidence: Evidence) -> Iterator[Finding]:
    contest, shortfall = evidence.contest, evidence.shortfall
    if evidence.sighted is None or shortfall is None:
        if evidence.chooses_orders and not contest.own.orders.any():
            yield Finding("doubtful", "It buys nothing, with no sighted player to confirm that.")
        return
    match = contest.strongest(rivals.sighted_schedules(evidence.sighted))
    spec, low = contest.spec, shortfall["ci95"][0]
    cheapest = spec.price_scale * (spec.price_bounds[0].min() + spec.catalogue.fee)
    gain = _gain(shortfall)
    if match and (beaten := _beaten_by(match, evidence)):
        yield beaten
    elif low > cheapest and not contest.own.orders.any():
        yield Finding("doubtful", f"It buys nothing, but {gain}, which would pay for some tests.")
    elif low > 0:
        yield Finding("sound", f"{capitalized(gain)}, which is not shown to be worth its cost.")
    else:
        yield Finding("sound", "A player that sees everything was not found to earn more.")


def _survives_simple_changes(evidence: Evidence) -> Iterator[Finding]:
    contest = evidence.contest
    if not evidence.chooses_orders or contest.spec.window_spec:
        return
    if match := contest.strongest(rivals.simple_changes(contest.pair, contest.own)):
        fine = "No simple change to its orders was found to do better."
        yield _beaten_by(match, evidence) or Finding("sound", fine)


def _had_settled(evidence: Evidence) -> Iterator[Finding]:
    if (progress := evidence.progress) is None:
        return
    spread = float(evidence.contest.own.net_return.std())
    error = spread * (2 / progress.episodes) ** 0.5
    gain, loss = progress.chosen - progress.earlier, progress.chosen - progress.last
    # Learning rests on plateaus, which only a rival with a player of its own can show up.
    is_unrivalled = evidence.chooses_orders and evidence.sighted is None
    if gain > evidence.tolerance + 2 * error:
        reason = f"It was still improving: by {number(gain)} after step {progress.since:,}."
        yield Finding("doubtful", reason)
    elif loss > _COLLAPSE * evidence.margin + 2 * error:
        yield Finding("doubtful", f"Training was unstable: it later lost {number(loss)}.")
    elif progress.is_short and (is_unrivalled or max(abs(gain), loss) > evidence.tolerance / 4):
        yield Finding("doubtful", "It trained too briefly to show that it had stopped improving.")
    else:
        yield Finding("sound", f"It gained little after step {progress.since:,}.")


def _meets_new_cases(evidence: Evidence) -> Iterator[Finding]:
    contest = evidence.contest
    if contest.task.cases:
        yield from _rests_on_enough_records(evidence.summary.get("records"))
        return
    if not evidence.has_learned:
        return
    draws = min(max(contest.steps // 20, 4 * contest.fewest), _MOST_STARTS)
    if contest.task.copies().in_order:
        reason = "The task serves a list of cases in order, and it is scored on those it trained on"
    elif not contest.spec.window_spec and (n := replayed_cases(contest.sensing, draws)):
        reason = f"The episodes repeat about {n:,} cases, and it is scored on those it trained on"
    else:
        return
    yield Finding("doubtful", f"{reason}, so it may have learned them by heart.")


def _rests_on_enough_records(records: dict[str, Any] | None) -> Iterator[Finding]:
    if records is None:
        return
    pooled = records.get("cross_validation", {}).get("cases", 0)
    scored = f"It is scored on {records['scored']:,} real cases that nothing was fitted to"
    scored += f", and cross-validated on all {pooled:,}" * bool(pooled)
    if max(records["scored"], pooled) < _FEWEST_CASES:
        yield Finding("doubtful", f"{scored}, which are too few to tell.")
    else:
        yield Finding("sound", f"{scored}.")
    if gaps := records.get("gaps"):
        yield Finding("sound" if gaps["enough"] else "doubtful", coverage_in_brief(records))
    if giving := about_give_aways(records):
        yield Finding("doubtful", giving)


def _meets_its_requirements(evidence: Evidence) -> Iterator[Finding]:
    statuses: dict[str, Status] = {"met": "sound", "unclear": "doubtful", "not met": "failed"}
    for text, found in evidence.summary.get("requirements", {}).items():
        yield Finding(statuses[found["status"]], f"The requirement {text} is {found['status']}.")


CHECKS: Sequence[Callable[[Evidence], Iterator[Finding]]] = (
    _meets_its_requirements,
    _beats_aimless_play,
    _beats_the_domains_rules,
    _nears_the_sighted_player,
    _survives_simple_changes,
    _had_settled,
    _meets_new_cases,
)


def verdict_on(evidence: Evidence) -> dict[str, Any]:
    """The "status", and the "reasons" for it with the gravest first. A failure ends it."""
    findings = list(evidence.found)
    for check in CHECKS:
        if all(finding.status != "failed" for finding in findings):
            findings += check(evidence)
    findings.sort(key=lambda finding: -get_args(Status).index(finding.status))
    status = findings[0].status if findings else "sound"
    reasons = [f.reason for f in findings if (f.status == "sound") == (status == "sound")]
    return {"status": status, "reasons": reasons}


def _beaten_by(match: Match, evidence: Evidence) -> Finding | None:
    """It has failed where a rival gains twice as much over aimless play as it does."""
    if match.lead["ci95"][1] >= 0 or -match.lead["mean"] <= evidence.tolerance:
        return None
    status: Status = "failed" if -match.lead["ci95"][1] > evidence.margin else "doubtful"
    return Finding(status, f"{capitalized(match.rival)} does better, by {_sized(match.lead)}.")


def _gain(shortfall: Statistic) -> str:
    return f"a player that sees everything earns {_sized(shortfall)} more task return"


def _sized(difference: Statistic) -> str:
    """Without its sign, for a sentence that says the direction in words."""
    sign = -1 if difference["mean"] < 0 else 1
    ends = sorted(sign * end for end in difference["ci95"])
    return _signed({"mean": sign * difference["mean"], "ci95": ends})


def _signed(difference: Statistic) -> str:
    low, high = map(number, difference["ci95"])
    return number(difference["mean"]) + f" ({low} to {high})" * (low != high)
