import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import lookout
from lookout.app.cli.main import main
from tests.app.support import TINY


class Answer(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs `lookout` in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *words):
        self._capsys.readouterr()
        status = main([str(word) for word in words])
        return Answer(status, *self._capsys.readouterr())

    def ok(self, *words):
        answer = self(*words)
        assert answer.status == 0, answer.err
        return answer

    def json(self, *words):
        return json.loads(self.ok(*words, "--json").out, parse_constant=pytest.fail)

    def refused(self, *words):
        """The one message with which it refuses them."""
        answer = self(*words)
        assert (answer.status, answer.out, answer.err.count("\n")) == (2, "", 1), answer
        return answer.err


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    return Command(capsys)


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    return lookout.train("cartpole", tmp_path_factory.mktemp("cartpole"), quiet=True, **TINY)


@pytest.fixture
def run(_trained):
    """A tiny CartPole run. It is a copy, so every test that uses it also moves a run."""
    return Path(shutil.copytree(_trained, "run"))
