import os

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
