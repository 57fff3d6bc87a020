"""What the tests of sweeps share."""

import time
from pathlib import Path

import lookout

CLINIC_FILE = Path(__file__).with_name("clinic.py")
CLINIC = f"{CLINIC_FILE}:Clinic"
BRIEF = {"steps": 512, "envs": 64, "seeds": 1, "episodes": 20, "jobs": 0, "quiet": True}


def brief_sweep(out="study", task=CLINIC, **changes):
    return lookout.sweep(task, out, **BRIEF | changes)


def runs_in(study):
    """When each run's best pair was written, by name."""
    found = Path(study).glob("trials/*/run/checkpoints/best.pt")
    return {path.parents[2].name: path.stat().st_mtime_ns for path in found}


def trainings(gate):
    """The trouble, node and process of each training that the clinic has noted."""
    noted = Path(gate, "trainings")
    return [line.split() for line in noted.read_text().splitlines()] if noted.exists() else []


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "The sweep ended too soon."
        time.sleep(0.05)
