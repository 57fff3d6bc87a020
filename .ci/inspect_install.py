"""Checks an installed Lookout: it is the copy in use, it is whole, and its modules import."""

import sysconfig
from importlib import import_module
from importlib.metadata import files
from pathlib import Path
from pkgutil import walk_packages

import lookout

FOLDERS = {"agents", "app", "envs", "evaluation", "reward_shaping"}

package = Path(lookout.__file__).parent
assert package.parent.samefile(sysconfig.get_path("purelib")), f"Imported {package}."
assert FOLDERS | {"py.typed"} <= {path.name for path in package.iterdir()}

top_level = {file.parts[0] for file in files("lookout-rl")} - {".."}  # ".." leads to the command
assert {name for name in top_level if not name.endswith(".dist-info")} == {"lookout"}, top_level

modules = [module.name for module in walk_packages(lookout.__path__, "lookout.")]
for name in modules:
    if name != "lookout.__main__":
        import_module(name)
print(f"{len(modules)} modules import from {package}.")
