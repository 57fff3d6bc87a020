import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import gymnasium as gym
import numpy as np
import psutil
import pytest

from lookout.envs.base.errors import InputError, TaskError
from lookout.envs.loading.load import load_task
from tests.envs.workers.noisy import Noisy


def is_gone(pid):
    for _ in range(1200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def play(task, workers):
    seen = []
    with closing(task.make_vec(5, workers)) as batch:
        batch.seed(7)
        seen.append(batch.reset(np.arange(5)[::-1]))
        for _ in range(8):
            result = batch.step(np.array([0, 0, 0, 1, 0]))
            seen += [*result, batch.info(["side"])["side"].tolist(), batch.info_keys()]
            seen.append(batch.reset(np.flatnonzero(result.terminated)))
    return seen


def test_results_do_not_depend_on_the_number_of_workers():
    task = load_task(Noisy)
    np.testing.assert_equal(play(task, workers=2), play(task, workers=0))


def test_a_lambda_may_use_an_id_that_only_the_parent_registered(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Noisy-v0", lambda: Noisy())
    monkeypatch.setitem(gym.registry, "Noisy-v0", spec)
    with closing(load_task(lambda: gym.make("Noisy-v0")).make_vec(1, 4)) as batch:
        batch.seed(0)
        batch.reset(np.arange(1))
        info = batch.info(["torch", "threads"])
        assert (info["torch"], info["threads"], len(batch.pids)) == (0, "1", 1)
    assert is_gone(batch.pids[0])


def test_a_task_that_cannot_be_sent_is_refused_with_advice():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent.*--workers 0"):
        load_task(lambda: Noisy(lock)).make_vec(2, 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: os._exit(3), "exited with status 3"),
        (lambda: time.sleep(600), "no answer for 2 s"),
    ],
)
def test_a_fault_in_one_worker_ends_them_all(fault, message):
    timeout = 2 if "no answer" in message else 300
    batch = load_task(Noisy, {"at_third_step": fault}, timeout=timeout).make_vec(2, 2)
    batch.seed(0)
    batch.reset(np.arange(2))
    with pytest.raises(TaskError, match=f"Noisy failed at step 2 of an episode: .*{message}"):
        for _ in range(3):
            batch.step(np.array([0, 1]))
    assert not any(map(psutil.pid_exists, batch.pids))
    with pytest.raises(TaskError, match="have been stopped"):
        batch.step(np.array([0, 1]))


# No `__main__` guard, and the task is defined in the script itself.
SCRIPT = """
import os, signal, sys, time
import gymnasium as gym, numpy as np
from lookout.envs.loading.load import load_task

class Slow(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        print("noise from the task")
        if action and os.path.exists(os.environ["ARMED"]):
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        return 1, 1.0, False, False, {}

gym.register("Slow-v0", entry_point="__main__:Slow")
os.environ["ARMED"] = __file__ + ".armed"  # Not until its copies have been tried
batch = load_task("Slow-v0").make_vec(1, 1)
open(os.environ["ARMED"], "w").close()
batch.seed(0)
batch.reset(np.arange(1))
print(*batch.pids, flush=True)
"""
CTRL_C = """
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
os.kill(batch.pids[0], signal.SIGTERM)
time.sleep(0.1)
print(batch.step(np.array([0])).state[0, 0])
"""


@pytest.mark.parametrize(
    ("ending", "status", "output"),
    [
        ("raise RuntimeError", 1, []),
        ("batch.step(np.array([1]))", -signal.SIGKILL, []),
        (CTRL_C, 0, ["1.0"]),
    ],
    ids=["raises", "is killed", "gets Ctrl-C"],
)
def test_workers_live_as_long_as_their_parent(tmp_path, ending, status, output):
    (script := tmp_path / "script.py").write_text(SCRIPT + ending)
    command = [sys.executable, script]
    run = subprocess.run(command, stdout=subprocess.PIPE, start_new_session=True, timeout=120)
    pid, *printed = run.stdout.decode().split()
    if not (gone := is_gone(int(pid))):
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    assert (run.returncode, printed, gone) == (status, output, True)
