#!/usr/bin/env bash
# Installs Lookout as users do, from a wheel and from a git URL, and trains with each copy in a
# folder that has `envs` and `agents` packages of its own. The git URL installs the last commit.
#
# Usage: install_check.sh PYTHON, an interpreter that has build and hatchling.
set -euo pipefail

builder=${1:?Name a Python that has build and hatchling.}
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bin=$scratch/venv/bin
unset PYTHONPATH

install() {
    # Constraints choose versions but add no package, so the declared dependencies must suffice.
    "$bin/python" -m pip install --quiet --no-compile --constraint "$checkout/requirements.txt" "$1"
    "$bin/python" -m pip check
}

train_in_a_users_project() (
    cd "$(mktemp -d "$scratch/project.XXXXXX")"
    for package in envs agents; do
        mkdir $package
        echo "raise AssertionError(\"Lookout imported the user's $package.\")" >$package/__init__.py
    done
    export PYTHONPATH=$PWD

    "$bin/python" "$checkout/.ci/inspect_install.py"
    "$bin/lookout" tasks cartpole --write-prices prices.xlsx
    "$bin/lookout" train cartpole --steps 4096 --envs 32 --out run
    "$bin/lookout" eval run --episodes 4 --json >summary.json
    "$bin/python" -c 'import json; assert json.load(open("summary.json"))["episodes"] == 4'
)

# build makes the sdist first and the wheel from that, which checks both.
"$builder" -m build --no-isolation --outdir "$scratch/dist" "$checkout"
"$builder" -m venv "$scratch/venv"

echo "== From a wheel"
install "$scratch"/dist/*.whl
train_in_a_users_project

echo "== From a git URL"
"$bin/python" -m pip uninstall --quiet --yes lookout-rl
install "git+$("$bin/python" -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$checkout")"
train_in_a_users_project

echo "Both installs train and evaluate."
