"""Each folder imports only from those below it."""

import re
from pathlib import Path

import pytest

LAYERS = ["reward_shaping", "envs", "agents", "evaluation", "app"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    sources = [path.read_text() for path in (Path(__file__).parents[1] / layer).rglob("*.py")]
    imported = set(re.findall(r"^\s*(?:from|import) lookout\.(\w+)", "".join(sources), re.M))
    assert sources
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])
