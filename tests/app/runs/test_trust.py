"""Settings that name code run it only for their author, or with --trust."""

import pytest
from stable_baselines3 import PPO

from tests.app.runs.project import project  # noqa: F401
from tests.app.support import flags


@pytest.mark.parametrize("command", [["train"], ["sweep", "--seeds=1", "--jobs=0", "--episodes=2"]])
@pytest.mark.parametrize("name", ["player_shaping", "player"])
def test_the_settings_of_someone_elses_run_need_trust(cli, monkeypatch, tmp_path, command, name):
    PPO("MlpPolicy", "CartPole-v1", seed=0, device="cpu").save("own.zip")
    code = {"player_shaping": "project/pay.py:f", "player": "own.zip"}[name]
    cli.ok("train", "cartpole", *flags(out="theirs", steps=64, **{name: code}), "--no-verdict")
    words = [*command, "cartpole", "--config=theirs/settings.json"]
    cli.ok(*words, "--out=mine")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    assert "--trust" in cli.refused(*words, "--out=new")
    cli.ok(*words, "--out=new", "--trust")
    if name == "player_shaping":
        cli.ok(*words, "--out=replaced", f"--player-shaping={code}")
