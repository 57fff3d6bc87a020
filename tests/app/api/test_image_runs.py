"""A run on images with the rest of the product."""

import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lookout
from lookout.app.cli.main import main
from tests.app.support import as_lists, best_pair
from tests.envs.pixels.cameras import Static
from tests.envs.pixels.support import TINY, trainer_for


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("catch")
    return lookout.train("catch", out, quiet=True, window="8,16x12", price=1, **TINY)


def test_the_window_learns_to_find_the_ball():
    trainer = trainer_for("catch", steps=40_000, envs=64, rollout=15, hidden=32)
    shares = []
    while not trainer.finished:
        trainer.iterate()
        crops, _ = trainer.learners["player"].buffer.latest()
        shares.append((crops == 255).any(axis=(1, 2, 3)).mean())
    assert shares[0] < 0.22 and max(shares) > 0.35


def test_a_restored_trainer_goes_on_exactly():
    first, second = (trainer_for("catch", window="8,12", seed=0) for _ in range(2))
    first.iterate()
    assert second.load_state_dict(first.state_dict())
    assert first.iterate() == second.iterate()
    np.testing.assert_equal(first.pair.state_dict(), second.pair.state_dict())


def test_a_run_resumes_and_starts_another(tmp_path):
    run = lookout.train(Static, tmp_path / "run", quiet=True, window=8, frame_stack=1, **TINY)
    run = lookout.resume(run, task=Static, steps=192, quiet=True)
    assert run.summary["step"] == 192
    frozen = lookout.train(Static, tmp_path / "next", quiet=True, init=run, freeze="player", **TINY)
    assert as_lists(best_pair(frozen)["player"]) == as_lists(best_pair(run)["player"])
    with pytest.raises(lookout.InputError, match=r"its image has shape \(32, 32, 3\)"):
        lookout.evaluate(run, task=lambda: Static((32, 32, 3)))


def test_the_export_holds_windows_and_frames_as_bytes(run, tmp_path):
    summary = lookout.evaluate(run, episodes=3, out=tmp_path, animation=tmp_path / "a.gif", price=2)
    windows = pickle.loads((tmp_path / "eval_windows.pkl").read_bytes())
    steps = pd.read_csv(tmp_path / "steps.csv")
    assert np.array_equal(steps.filter(like="window_"), np.concatenate(windows))
    assert np.allclose(steps["cost"], 2 * steps["window_height"] * steps["window_width"] / 1024)
    assert summary["measure_rate"]["frame"] == 1
    with np.load(tmp_path / "eval_frames.npz") as frames:
        assert list(frames) == ["episode_0", "episode_1", "episode_2"]
        last = frames["episode_2"]
    assert (last.dtype, last.shape) == (np.uint8, (15, 32, 32, 1))
    assert (last == 255).any(axis=(2, 3)).argmax(axis=1).tolist() == list(range(0, 30, 2))

    with Image.open(tmp_path / "a.gif") as gif:
        red, _, blue = np.array(gif.convert("RGB"), int)[:320, 100:420].transpose(2, 0, 1)
    outline = np.argwhere(red - blue > 200)
    assert [*outline.min(axis=0), *(np.ptp(outline, axis=0) + 1)] == (10 * windows[0][0]).tolist()


def test_the_reports_heat_map_counts_the_evaluations_windows(run, tmp_path):
    lookout.evaluate(run, episodes=4, out=tmp_path / "eval")
    seen = np.zeros((32, 32))
    for top, left, height, width in (
        pd.read_csv(tmp_path / "eval/steps.csv").filter(like="window_").values
    ):
        seen[top : top + height, left : left + width] += 1 / 60
    report = lookout.report(run, episodes=4, out=tmp_path)
    (numbers,) = (name for name in report["files"] if name.endswith("looks.csv"))
    assert np.allclose(pd.read_csv(numbers)["share_of_steps"], seen.ravel())
    assert "A random window" in (tmp_path / "report.html").read_text("utf-8")


def test_a_sheet_prices_windows_and_may_add_sizes(tmp_path, capsys):
    sheet = tmp_path / "prices.csv"
    main(["tasks", "catch", "--window", "8,16", "--price", "4", "--write-prices", str(sheet)])
    assert "image of 32x32x1" in capsys.readouterr().out
    assert pd.read_csv(sheet)["price"].tolist() == [0.25, 1]
    sheet.write_text("measurement,price,reveals\nstrip_2x32,3,frame\n")
    run = lookout.train("catch", tmp_path / "run", quiet=True, prices=sheet, **TINY)
    assert run.summary["cost"]["mean"] == 45


def test_check_judges_frames_too():
    class Unseeded(Static):
        def _observe(self):
            return np.random.default_rng().integers(256, size=self.image.shape, dtype=np.uint8)

    assert lookout.check("catch") == lookout.check(Static) == []
    assert "same seed gave different" in lookout.check(Unseeded)[0].message


def test_a_sweep_compares_windows(tmp_path):
    vary = {"observer": ["learned", "full"]}
    sizes = {name: value for name, value in TINY.items() if name != "threads"}
    sweep = lookout.sweep("catch", tmp_path, vary=vary, seeds=1, episodes=4, jobs=1, **sizes)
    costs = [row["mean"] for row in sweep.summary["arms"] if row["metric"] == "cost"]
    assert costs == pytest.approx([0.15 * 144 / 1024, 0.15])
    assert "of the frame" in " ".join(lookout.report(sweep, episodes=4)["findings"])


@pytest.mark.parametrize(
    ("task", "choices", "message"),
    [
        ("catch", {"window": "40x8"}, "40x8 does not fit"),
        ("catch", {"window": "8x"}, "needs sizes in pixels"),
        ("catch", {"window": 0}, "needs sizes in pixels"),
        ("catch", {"observer": "window:99,1"}, "needs a centre in the frame"),
        ("catch", {"algo": "sac"}, "cannot take the algo sac"),
        ("catch", {"engine": "sb3"}, "cannot take engine sb3"),
        ("catch", {"single_agent": True}, "cannot take single_agent"),
        ("catch", {"masking": "joint"}, "cannot take masking 'joint'"),
        ("catch", {"envs": 10**6, "rollout": 10**4}, "GB of memory"),
        ("cartpole", {"masking": "window"}, "cartpole shows none"),
        ("cartpole", {"frame_stack": 4}, "frame_stack .* is for tasks that show an image"),
        ("CartPole-v1", {"window": 4}, "A window needs an image"),
    ],
)
def test_what_does_not_go_with_a_window_is_refused(task, choices, message, tmp_path):
    with pytest.raises(lookout.InputError, match=message):
        lookout.train(task, tmp_path / "run", **choices)
    assert not (tmp_path / "run").exists()


def test_what_cannot_carry_a_window_says_so(run, tmp_path):
    for call in (
        lambda: lookout.load(run),
        lambda: lookout.env("catch"),
        lambda: lookout.parallel_env("catch"),
        lambda: lookout.role_env("catch", "player", "random"),
        lambda: lookout.sweep("catch", tmp_path / "sweep", baselines=True),
    ):
        with pytest.raises(lookout.InputError, match="catch shows an image"):
            call()
    with pytest.raises(lookout.InputError, match="no noise or delay"):
        lookout.evaluate(run, noise={"frame": 1}, export=False)
