"""Each folder imports only from those below it."""

import ast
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


def test_only_strict_kernels_call_other_kernels_or_are_called_by_them():
    """Otherwise a run that compiles them would differ from one that reads them from disk."""
    root = Path(__file__).parents[1]
    for path in [*root.glob("agents/**/*.py"), *root.glob("envs/**/*.py")]:
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        compiled = {
            node.name: (kind, node)
            for node in nodes
            if isinstance(node, ast.FunctionDef)
            for kind in {ast.unparse(d) for d in node.decorator_list} & {"kernel", "strict", "leaf"}
        }
        for name, (kind, node) in compiled.items():
            called = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} & compiled.keys()
            assert kind != "kernel" or not called, (path, name)
            assert all(compiled[other][0] != "kernel" for other in called), (path, name)
