"""The solver for a task with prices: race, adapt to each loss, simplify, and train the best on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice, product

from lookout.app.config.resolution import Layer
from lookout.app.solving.candidates import Candidate, Scored, best_of, contenders, simplest_of
from lookout.app.solving.effort import PLAYER_ONLY, episodes_within
from lookout.app.solving.questions import Distil, FindSchedules, Screen
from lookout.app.solving.solver import Solver
from lookout.app.sweeps.schedules import Schedule
from lookout.app.training.judging import is_short
from lookout.evaluation.verdict.checks import Progress

NETWORK = "a network that decides when to measure"
_FEWEST_HEATS, _MOST_HEATS, _MOST_FINALISTS = 3, 8, 4
_MOST_RULES, _MOST_TESTED, _MOST_REMOVALS, _MOST_CONTENDERS = 4, 12, 5, 7
_GENERALIST, _USUAL = "random:0.4", "the default run"


class PricedSolver(Solver):
    """Its answer is the simplest policy whose net return is not clearly below the best."""

    spare: frozenset[str] = frozenset()
    """The measurements that the best pair was shown to do without."""

    def proceed(self) -> Sequence[Scored]:
        self.spare = frozenset()
        self._race()
        leader = self._weigh_measurements(best_of(self.everything()))
        self.has_weighed = True
        self._simplify(leader)
        self._train_on()
        entries = self.everything()
        last = self._play_off(entries) or entries
        networks = [entry for entry in last if entry.candidate.kind == "network"]
        return [simplest_of(last, self.spare), self._best_network(networks or entries)]

    def answer(self) -> Scored | None:
        return simplest_of(self.competitors, self.spare) if self.competitors else None

    def _race(self) -> None:
        """The run that `train` would make. Beside it: short heats, the references and the rules.

        Learning can rest on a plateau for millions of steps, which no short heat gets past.
        """
        is_lean, cores = self.round.is_lean, self.round.cores
        longest = self.begin(_USUAL, 0.55, 1)
        beside = max(cores - 1, 0.35) / cores  # The share of the cores that it leaves
        count = min(max(cores - 1, 1 if is_lean else _FEWEST_HEATS), _MOST_HEATS)
        work = count + PLAYER_ONLY * (1.5 if is_lean else 2)
        steps = self.begin("the references and the heats", beside * (0.5 if is_lean else 0.3), work)
        heats = []
        for number, design in enumerate(islice(self._designs(), count), 1):
            heats.append(self.enter("network", NETWORK, steps, design=design, offset=number))
            if number == 1:  # On one core, a short run gives the first answer.
                usual = self.enter_usual(NETWORK, longest)
        references = self.enter_references(steps)
        self._enter_rules(steps // 2)
        if is_lean:
            self.results([*heats, *references])
        else:
            self._follow_heats(heats, steps, beside)
        self.stage = _USUAL
        self.required([usual, *heats])

    def _follow_heats(self, heats: Sequence[Candidate], steps: int, beside: float) -> None:
        """Train their winner on, and find schedules without its help."""
        # Its player has met all kinds of gaps, so it can judge schedules where a network is stuck.
        generalist = self.enter(
            "schedule", "ordering at random", steps // 2, competes=False, observer=_GENERALIST
        )
        winner = best_of(self.required(heats))
        steps = self.begin("the winner, and simple schedules", 0.3 * beside, 2)
        entered = self.enter("network", NETWORK, steps, winner)
        for judge in self.results([generalist]):
            self._enter_schedules(judge, winner, steps // 3)
        self.results([entered])

    def _weigh_measurements(self, leader: Scored) -> Scored:
        """Retrain without each that it relies on. Remove the dearest that is spare, and repeat.

        All others stay on sale meanwhile, so that a cheaper one can stand in. Gives the new leader.
        """
        removed = frozenset[str]()
        for number in range(1, _MOST_REMOVALS + 1):
            screen = self.ask(leader, Screen(self._fewer(4)), "withholding each measurement")
            if screen is None:
                break
            self.spare = (removed | {*screen["idle"]}) - self.mandatory
            settled = {name for name, pair in self.worth.items() if self.matters(*pair)}
            unsettled = screen["reliance"].keys() - self.spare - self.mandatory - settled
            if not (tested := sorted(unsettled, key=lambda n: (screen["reliance"][n], n))):
                break
            del tested[_MOST_TESTED:]
            stage = "what each measurement is worth" + f", pass {number}" * (number > 1)
            steps = self.begin(stage, 0.3 if number == 1 else 0.12, len(tested) + 1)
            control = self.enter("network", NETWORK, steps, leader, withhold=removed)
            trials = {
                name: self.enter("network", NETWORK, steps, leader, withhold=removed | {name})
                for name in tested
            }
            (with_all,) = self.required([control])
            without = {name: each for name in tested for each in self.results([trials[name]])}
            self.worth |= {name: (with_all, each) for name, each in without.items()}
            leader = best_of([leader, with_all])
            if not (able := [name for name, each in without.items() if not each.trails(leader)]):
                break
            dearest = max(able, key=self.setup.prices.__getitem__)
            removed, leader = removed | {dearest}, without[dearest]
            self.spare |= removed
        return leader

    def _simplify(self, leader: Scored) -> None:
        """Schedules of what the leader buys, and a tree that imitates it."""
        steps = self.begin("simpler policies", 0.25, 4 * PLAYER_ONLY + 0.5)
        with self.meanwhile():
            self._enter_schedules(leader, leader, steps)
        if self.round.is_lean or leader.candidate.kind != "network" or not leader.validation.bought:
            return
        if tree := self.ask(leader, Distil(self._fewer(8)), "fitting a tree"):
            described = f"a decision tree with {tree['leaves']} leaves"
            changes = {"observer": tree["observer"], "withhold": self.spare}
            self.enter("tree", described, steps, leader, **changes)

    def _train_on(self) -> None:
        """All the time left goes to the best network, and to the best of the simpler policies."""
        entries = self.everything()
        network = self._best_network(entries)
        simple = [e for e in entries if e.candidate.kind != "network" and e.candidate.run.learns]
        count = min(max(self.round.cores - 1, 1), _MOST_FINALISTS)
        share = 0.9 if self.setup.task.cases else 0.72  # The rest is for the play-off.
        steps = self.begin("the finalists", share, count + PLAYER_ONLY * bool(simple))
        finalists = [
            self.enter("network", NETWORK, steps, network, withhold=self.spare, offset=100 + n)
            for n in range(count)
        ]
        if simple:
            rival = best_of(simple)
            same = rival.candidate.run.settings.model_dump(
                include={"observer", "player", "withhold"}
            )
            self.enter(rival.candidate.kind, rival.candidate.description, steps, rival, **same)
        if ended := self.results(finalists):
            final = best_of(ended)
            before, after = (float(e.validation.net_return.mean()) for e in (network, final))
            brief = is_short(self.setup.task, self.setup.settings, final.candidate.steps)
            self.progress = Progress(
                network.candidate.steps, before, after, after, self.round.episodes, brief
            )

    def _play_off(self, entries: Sequence[Scored]) -> list[Scored]:
        """On few episodes a worse policy is not clearly worse, and would win by being simpler."""
        rivals = contenders(entries, self.spare)[:_MOST_CONTENDERS]
        if len(rivals) < 2 or self.setup.task.cases:  # Records have no more cases to play.
            return []
        steps = self.begin("the play-off", 0.8, len(rivals))
        longest = max(entry.validation.longest for entry in rivals)
        episodes = episodes_within(self.setup, steps, longest)
        return self.play_off(rivals, episodes) if episodes > 1.5 * self.round.episodes else []

    def _designs(self) -> "cycle[Layer]":
        """The defaults, a wider network, and gradients that reach further back."""
        usual = self.setup.settings
        longer = {"rollout": 2 * usual.rollout, "envs": max(usual.envs // 2, 1)}
        designs = [{}, {"hidden": 2 * usual.hidden} if not usual.init else {}, longer]
        return cycle([{} if each.keys() & self.setup.chosen else each for each in designs])

    def _enter_rules(self, steps: int) -> None:
        domain, player = self.setup.task.domain, self.setup.settings.player
        players = list(domain.players) if player == "learned" and domain.players else [player]
        for observer, player in islice(product(domain.observers, players), _MOST_RULES):
            rules = f"{observer} + {player}" if player in domain.players else observer
            described = f"the task's own rule {rules}"
            self.enter("rule", described, steps, observer=observer, player=player)

    def _enter_schedules(self, judge: Scored, leader: Scored, steps: int) -> None:
        """The two that the judge's player scores best, and one sparser than it can yet play."""
        orders = leader.validation.orders
        ranking = sorted(set(self.on_sale) - self.spare, key=lambda name: (-orders[name], name))
        question = FindSchedules(self._fewer(8), tuple(ranking))
        if not (ranking and (found := self.ask(judge, question, "searching for schedules"))):
            return
        best = [Schedule.from_json(each) for each in found["schedules"]]
        sparser = [replace(one, period=one.period * 3 // 2) for one in best if one.period > 1]
        for schedule in best[:2] + sparser * (not self.round.is_lean):
            self.enter_schedule(schedule, steps, judge)

    def _best_network(self, entries: Sequence[Scored]) -> Scored:
        return best_of(entry for entry in entries if entry.candidate.kind == "network")

    def _fewer(self, divisor: int) -> int:
        """The episodes for a question that plays many policies."""
        return max(self.round.episodes // divisor, min(self.round.episodes, 32))
