import gc
import os
import sys

import pytest

# Set before any library loads, and inherited by subprocesses: tests run side by side.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"


@pytest.fixture(scope="session", autouse=True)
def _private_state_folder(tmp_path_factory):
    """Keeps the key that signs runs out of the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("LOOKOUT_TRACEBACK", raising=False)
        yield


@pytest.fixture(autouse=True)
def _no_leftover_task_folders(tmp_path_factory):
    """Loading a task adds its folder to the path, and hundreds would slow every worker's start."""
    before = set(sys.path)
    yield
    own = str(tmp_path_factory.getbasetemp())
    sys.path[:] = [entry for entry in sys.path if entry in before or not entry.startswith(own)]


def pytest_collection_finish():
    """The libraries' objects are many, and every full collection would go through them."""
    gc.freeze()
