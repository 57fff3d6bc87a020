"""A stored result belongs to the inputs that made it, and harmless changes cost nothing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lookout
from lookout import InputError, TaskError
from lookout.app.config.settings import Settings
from lookout.app.runs.checkpoints import Checkpoints
from lookout.app.runs.fingerprint import Fingerprint
from lookout.app.runs.sources import code_digest
from lookout.envs.loading.load import load_task
from tests.app.habits import Logistic
from tests.app.runs.project import (
    ADD_RULE,
    DROP_RULE,
    RULES,
    SHAPING,
    TASK,
    as_released,
    edit,
    project,  # noqa: F401
    swept,
    trained,
)
from tests.app.support import TINY
from tests.app.sweeps.support import runs_in

EDITS = {
    "imported constant": ("ward_constants.py", "10", "1"),
    "rare branch": ("ward.py", "return self.pay,", "return self.pay + (len(action) == 9999),"),
    "shaping": ("pay.py", "1 *", "2 *"),
    "step limit": ("ward.py", "steps=3", "steps=4"),
    "data that it reads": ("weights.txt", "80", "81"),
    "file in its arguments": ("notes.txt", "first", "second"),
}


@pytest.mark.parametrize("name", EDITS)
def test_trials_whose_inputs_changed_are_made_anew_and_the_old_ones_stay(name):
    plan = {"player_shaping": "project/pay.py:f", "task_args": {"notes": "project/notes.txt"}}
    first = swept(price=[1], **plan).done()[0].run
    before = runs_in("study")
    edit(*EDITS[name])
    study = swept(price=[1, 2], **plan)
    assert first not in [trial.run for trial in study.done()]
    assert len(runs_in("study").items() - before.items()) == 2 and len(runs_in("study")) == 3
    assert study.episodes["task_return"].nunique() == 1

    file, old, new = EDITS[name]
    edit(file, new, old)
    assert swept(price=[1], **plan).done()[0].run == first


def test_a_comment_a_main_block_and_a_moved_folder_change_nothing(capsys):
    run = trained()
    swept()
    before = runs_in("study")
    edit("ward.py", "Each step pays the same", "A ward")
    edit("ward_constants.py", "PAY = 10", "PAY  = (10)  # $\nif __name__ == '__main__':\n  print()")
    assert "warnings" not in lookout.evaluate(run, episodes=2)
    Path("project").rename("moved")
    assert "warnings" not in lookout.evaluate(run, episodes=2, task="moved/ward.py:Ward")
    swept("moved/ward.py:Ward")
    assert runs_in("study") == before and "has changed" not in capsys.readouterr().err


def test_a_trial_is_made_anew_once_its_init_has_another_best_pair():
    trained(**TINY)
    first = swept(init="run").done()[0].run
    assert swept(init="run").done()[0].run == first
    lookout.resume("run", steps=512, quiet=True)
    assert swept(init="run").done()[0].run != first


def test_shaping_files_of_one_name_get_a_trial_each(capsys):
    for folder, sign in (("good", "1"), ("bad", "-1")):
        Path(folder).mkdir()
        Path(folder, "s.py").write_text(SHAPING.replace("1", sign))
    swept(player_shaping="good/s.py:f")
    for _ in range(2):
        study = swept(vary={"player_shaping": ["good/s.py:f", "bad/s.py:f"]})
        assert len({trial.run for trial in study.done()}) == len(runs_in("study")) == 2
    assert "has changed" not in capsys.readouterr().err


def test_data_that_changes_during_a_sweep_gives_no_findings(monkeypatch):
    from lookout.app.sweeps.executors import local

    def perform_and_edit(job, perform=local.perform):
        error = perform(job)
        Path("project/weights.txt").write_text("1 2 3")
        return error

    with monkeypatch.context() as patch:
        patch.setattr(local, "perform", perform_and_edit)
        with pytest.raises(TaskError, match="changed while its trials ran"):
            swept(price=[1, 2])
    assert not Path("study/findings.csv").exists()
    assert len(swept(price=[1, 2]).done()) == 2 and len(runs_in("study")) == 3


def test_a_simulator_that_draws_its_cases_as_it_is_built_is_not_taken_for_a_changed_one():
    edit("ward.py", '"weights.txt"))', '"weights.txt")) + np.random.default_rng().random(3)')
    assert swept().done() == swept().done()
    assert "warnings" not in lookout.evaluate(trained(), episodes=2)
    factory = sys.modules["ward"].Ward
    assert lookout.sweep(factory, "live", seeds=1, jobs=0, episodes=2, **RULES).summary["arms"]


def test_a_released_trial_is_reused_once_and_then_knows_its_inputs():
    study = swept()
    as_released(run := study.run_of(study.done()[0]))
    assert swept().done() == study.done()
    edit(*EDITS["imported constant"])
    assert set(swept().episodes["task_return"]) == {3}

    edit("ward_constants.py", "1", "10")
    as_released(run)
    run.with_name("source.txt").write_text("of another file")
    assert swept().done() != study.done()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_safety_rule_that_was_deleted_is_refused_everywhere(cli, is_released):
    edit("ward.py", *ADD_RULE)
    run = trained(**TINY)
    if is_released:
        as_released(run)
    # A variant may do without it, and says so.
    assert "lacks safety rules" in cli.ok("eval", run, "--task-arg=ruled=False").err
    edit("ward.py", *DROP_RULE)
    for command in ("eval", "resume", "report", "probe"):
        assert "lacks safety rules" in cli.refused(command, run)
    for flag in ("--task-arg=bonus=1", "--max-episode-steps=2"):
        assert "lacks safety rules" in cli.refused("eval", run, flag)
    with pytest.raises(InputError, match="lacks safety rules"):
        lookout.load(run)
    assert "lacks safety rules" in cli.ok("eval", run, "--task", TASK).err


def deployed_doses(run):
    pair, doses = lookout.load(run), 0
    for seed in range(20):
        episode = pair.start(seed=seed)
        while episode.what_to_measure():
            episode.record({"weight": 70})
        doses += episode.act()
    return doses


@pytest.mark.parametrize("is_released", [False, True])
def test_a_safety_rule_that_was_added_applies(cli, is_released):
    run = trained(**TINY | {"player": "random"})
    if is_released:
        as_released(run)
    assert lookout.evaluate(run, episodes=20)["outcomes"]["doses"]["max"] and deployed_doses(run)
    edit("ward.py", *ADD_RULE)
    assert lookout.evaluate(run, episodes=20)["outcomes"]["doses"]["max"] == 0
    assert deployed_doses(run) == 0
    assert "has gained safety rules" in cli.refused("resume", run, "--steps=512")


def test_a_pair_loads_without_its_simulator_whatever_became_of_the_file():
    edit("ward.py", "import numpy as np", "import numpy as np, torch")
    trained(**TINY)
    code = "import sys; sys.modules.update(torch=None, numba=None); import lookout\n"
    code += "lookout.load('run').start()"

    def warnings():
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert not warnings()
    edit("ward.py", '"kg"', '"lb"')
    assert "Cannot tell whether" in warnings()
    assert lookout.load("run").features["weight"].unit == "kg"


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ('"kg"', '"lb"', "'weight' is in lb, not kg"),
        ('"wait", "dose"', '"dose", "wait"', "action 0 is 'dose', not 'wait'"),
    ],
)
def test_another_unit_or_order_of_actions_is_refused(cli, old, new, difference):
    run = trained(**TINY)
    edit("ward.py", old, new)
    for words in (["eval", run], ["eval", run, "--task", TASK], ["train", TASK, "--init", run]):
        assert difference in cli.refused(*words)


def test_an_action_may_be_renamed():
    run = trained()
    edit("ward.py", '"wait"', '"watch"')
    assert lookout.evaluate(run, episodes=2)["task_return"]["mean"] == 30


@pytest.mark.parametrize("is_released", [False, True])
def test_no_score_from_before_a_change_competes(cli, is_released):
    run = trained(**TINY)
    if is_released:
        as_released(run)
    edit(*EDITS["imported constant"])
    assert ("has changed" in cli.ok("resume", run, "--steps=512").err) != is_released
    saved = Checkpoints(run.path, pytest.fail).latest()
    assert saved["best"]["step"] == 512 and set(saved["selection"]["highest"]) == {3}
    assert "has changed" not in cli.ok("eval", run).err


def test_results_say_what_was_played(cli):
    def page(*words):
        cli.ok("report", "run", "--episodes=4", *words)
        return Path("run/report.html").read_text("utf-8")

    run = trained()
    assert "on the terms of training" in page()
    variant = page("--task-arg=bonus=5")
    assert "with bonus=5" in variant and "on the terms of training" not in variant
    assert "warnings" not in lookout.evaluate(run, episodes=2, task_args={"bonus": 5})
    edit(*EDITS["data that it reads"])
    assert "on the task as it is now" in page()
    assert "plays seeded episodes differently" in lookout.evaluate(run, episodes=2)["warnings"][0]


def test_a_sweeps_stored_results_never_meet_those_of_a_changed_task(cli):
    swept()
    edit("ward.py", "notes=None", "notes=None, new=0")  # As one does in order to recheck it
    cli.ok("recheck", "study", "--task-arg=new=1")
    edit(*EDITS["imported constant"])
    assert "has changed since training" in cli.refused("recheck", "study", "--task-arg=bonus=1")
    cli.ok("recheck", "study", "--task", TASK)
    assert "only the stored results" in cli.ok("report", "study", "--episodes=4").err
    assert "Played for this report" not in Path("study/report.html").read_text("utf-8")


def fingerprint(**arguments):
    taken = Fingerprint.of(load_task(Logistic, arguments), Settings(), None)
    return Fingerprint.model_validate(json.loads(taken.model_dump_json()))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(1e-16, 2e-7), st.floats(1.01, 100))
def test_rounding_is_no_change_even_in_chaos_and_another_reward_is(rounding, pay):
    then = fingerprint()
    assert then.change_in_task(fingerprint(rounding=rounding)) is None
    assert then.change_in_task(fingerprint(rounding=rounding, pay=pay))


def test_a_task_that_does_not_repeat_is_not_taken_for_a_changed_one():
    assert fingerprint(unseeded=True).change_in_task(fingerprint(unseeded=True)) is None


@pytest.mark.parametrize(
    "line",
    [
        "from .parts import dose",
        "def later():\n    import kit.parts.dose",
        "register('Ward-v0', entry_point='kit.parts.dose:Env')",
    ],
)
def test_code_is_followed_through_packages_lazy_imports_and_entry_points(line):
    Path("kit/parts").mkdir(parents=True)
    for name in ("__init__", "unused", "parts/__init__", "parts/dose"):
        Path(f"kit/{name}.py").write_text("X = 1")
    Path("kit/task.py").write_text(f"import numpy\n{line}")
    before = code_digest([f"{shutil.copytree('kit', 'elsewhere/kit')}/task.py:Task"])
    Path("kit/unused.py").write_text("X = 2")
    assert code_digest(["kit/task.py:Task"]) == before
    Path("kit/parts/dose.py").write_text("X = 2")
    assert code_digest(["kit/task.py:Task"]) != before
