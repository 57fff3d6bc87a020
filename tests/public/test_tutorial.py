"""The commands and programs of docs/tutorial.md and docs/deployment.md work as written."""

import itertools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import lookout
from tests.app.support import EXAMPLES, TINY, flags


def blocks(page, language):
    text = (EXAMPLES.parent / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def test_the_tutorial_leads_from_a_simulator_to_a_report_and_a_deployed_pair(cli, capsys):
    simulator, program = blocks("tutorial.md", "python")
    files = (simulator, *blocks("tutorial.md", "csv"))
    for name, text in zip(("field.py", "prices.csv", "fields.csv"), files, strict=True):
        Path(name).write_text(text)

    tiny, few = flags(steps=64, evaluations=1), ["--episodes=8"]
    smaller = {
        "solve": ["--minutes=600", "--steps=20000", "--eval-episodes=32", "--jobs=0"],
        "train": tiny,
        "compare": few,
        "eval": few,
        "sweep": [*tiny, *few, "--seeds=1", "--price-scale=0.05", "--jobs=0"],
        "report": few,
    }
    printed = {}
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        program_name, command, *words = shlex.split(line)
        if program_name == "python":
            typed = {"input": "\n" * 200, "capture_output": True, "text": True, "check": True}
            printed[command] = subprocess.run([sys.executable, command], **typed).stdout
        else:
            printed[command] = cli.ok(command, *words, *smaller.get(command, [])).out
    assert "Verdict: " in printed["solve"] and "second minus first" in printed["compare"]
    assert printed["controller/example.py"].count("Action: ") == 30
    assert re.search(r"clay +4 .*\nsand +4 ", printed["eval"])
    assert "probe" in Path("study/report.html").read_text()
    assert "rests on one seed" in " ".join(printed["report"].split())

    Path("field.py").unlink()
    answers = itertools.cycle(["52.5", "", "6", "1e9"])
    exec(program, {"input": lambda prompt: "y" if "real" in prompt else next(answers)})
    out = capsys.readouterr().out
    assert len(re.findall(r"Rounds of water: [012]\n", out)) == 30
    prices = {"probe": 4, "lab": 9, "weather": 1.5}
    cost = sum(price * out.count(name) for name, price in prices.items())
    assert cost > 0 and out.endswith(f"Measurements cost ${cost:.2f}\n")


def test_the_loop_of_the_deployment_page():
    lookout.train("heparin", "runs/heparin", quiet=True, **TINY | {"steps": 64, "observer": "full"})
    orders, actions = [], []
    own = {"read": lambda names: dict.fromkeys(names, 1.0), "order": orders.append}
    exec(*blocks("deployment.md", "python"), own | {"give": actions.append})
    assert len(orders) == len(actions) == 20 and set(actions) <= set(range(5))


def test_the_readme_solves_a_table_that_scikit_learn_ships(cli):
    text = (EXAMPLES.parent / "README.md").read_text().partition("or a table. Which")[2]
    program, line = re.findall(r"^```\w+\n(.*?)^```", text, re.M | re.S)[:2]
    exec(program, {})
    brief = ["--minutes=2.9", "--steps=2048", "--envs=32", "--jobs=0", "--fold=0"]
    cli.ok(*shlex.split(line)[1:], *brief)
    summary = json.loads(Path("tumours/summary.json").read_text())
    assert summary["outcomes"]["accuracy"]["mean"] > 0.9
    assert summary["cost"]["mean"] < 10
    assert "113 real cases" in Path("tumours/report.html").read_text()
