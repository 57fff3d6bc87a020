import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import lookout
from lookout.envs.tables.cells import original_text
from tests import report_tasks
from tests.app.support import TINY, edit_json, with_verdict
from tests.report_tasks import HIGH, HITS, JUNK, LEVEL, Ward

WARD, CROWD = (f"{report_tasks.__file__}:{name}" for name in ("Ward", "Crowd"))
EPISODES = 200


def numbers(folder, name):
    table = pd.read_csv(Path(folder, "report", f"{name}.csv"))
    return table.map(lambda cell: original_text(cell) if isinstance(cell, str) else cell)


def words(folder):
    page = Path(folder, "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", page)).split())


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    """Two rules, so that nothing depends on training; and what their report gave."""
    path = tmp_path_factory.mktemp("ruled")
    lookout.train(WARD, path, observer="retest", player="follow", quiet=True, **TINY)
    return path, lookout.report(path, episodes=EPISODES)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Only the observer learns. The frontier's numbers hold whatever it learned."""
    path = tmp_path_factory.mktemp("swept")
    options = {"price": [0.4, 2.0], "seeds": 2, "remove": ["spare"], "episodes": 40, "jobs": 0}
    options |= {"info": ["hit:max"], "player": "follow", "quiet": True}
    return lookout.sweep(WARD, path, **options, **TINY).path


def test_a_rule_that_needs_what_the_sheet_lacks_is_left_out_with_the_reason():
    Path("prices.csv").write_text("measurement,price\nspare,1\n")
    rules = {"observer": "full", "player": "guess", "prices": "prices.csv"}
    lookout.report(lookout.train(WARD, "run", quiet=True, **rules, **TINY), episodes=8)
    assert "The comparison with retest + follow is left out." in words("run")


def test_the_numbers_are_those_of_eval(ruled):
    path, made = ruled
    summary = lookout.evaluate(path, episodes=EPISODES, export=False)
    own = numbers(path, "arms").query("arm == 'learned'").set_index("metric")
    for metric in ("task_return", "cost", "net_return"):
        expected = [summary[metric]["mean"], *summary[metric]["ci95"]]
        assert own.loc[metric, ["mean", "low", "high"]].tolist() == pytest.approx(expected)
    (bought,) = (text for text in made["findings"] if text.startswith("The observer spends"))
    assert f"spends {summary['cost']['mean']:.3g} an episode" in bought
    assert "seldom or never buys spare" in bought
    assert "One seed" in words(path) and "measuring report_tasks.py:Ward " in words(path)
    assert "is the same" in made["findings"][-1] and "agree in 100%" in made["findings"][-1]

    blind = lookout.evaluate(path, episodes=EPISODES, export=False, withhold=[LEVEL])
    lost = numbers(path, "withheld").set_index("measurement")["mean"]
    expected = summary["net_return"]["mean"] - blind["net_return"]["mean"]
    assert lost.to_dict() == pytest.approx({LEVEL: expected, JUNK: -0.25})
    # What a trained pair relies on is not what a test is worth, so it is no headline.
    assert f"rises by 0.25 without {JUNK}" in words(path)
    assert "no retraining" not in " ".join(made["findings"])
    assert "After retraining without it That was not measured" in words(path)


def test_timing_and_the_timeline_show_what_was_played(ruled, tmp_path):
    path, _ = ruled
    timing = numbers(path, "timing")
    assert timing[timing["measurement"] == JUNK]["share_ordered"].tolist() == [1] + [0] * 7

    lookout.evaluate(path, episodes=EPISODES, out=tmp_path)
    episode = int(re.search(r"\(number (\d+) of", words(path))[1])
    steps = pd.read_csv(tmp_path / "steps.csv").query(f"episode == {episode}")
    net = pd.read_csv(tmp_path / "episodes.csv")["net_return"]
    timeline = numbers(path, "timeline")
    assert net[episode] == np.sort(net)[EPISODES // 2]
    assert timeline[f"state_{LEVEL}"].tolist() == pytest.approx(steps[f"state_{LEVEL}"].tolist())
    assert timeline[f"reading_{LEVEL}"].notna().tolist() == steps[f"arrived_{LEVEL}"].tolist()
    assert timeline["action_0"].tolist() == steps["action"].tolist()
    assert timeline["action"].tolist() == [("low", HIGH)[action] for action in steps["action"]]


def test_names_stay_text_in_figures_tables_and_file_names(ruled):
    path, made = ruled
    files = [Path(name) for name in made["files"]]
    assert all(file.parent == path / "report" and file.exists() for file in files)
    assert all(re.fullmatch(r"[a-z0-9-]+\.(csv|svg|json)", file.name) for file in files)
    drawn = set()
    for picture in (file for file in files if file.suffix == ".svg"):
        assert picture.with_suffix(".csv") in files
        drawn.update(ElementTree.parse(picture).getroot().itertext())
    assert {LEVEL, "($/h$)", HITS, HIGH} <= drawn
    for table in (file for file in files if file.suffix == ".csv"):
        assert not re.search(r'(^|,)"[=@+-]', table.read_text("utf-8"), re.M)


_INSPECT = """<body><script>
onload = () => document.body.textContent = JSON.stringify([0, 1].map(i => {
  const page = frames[i].document, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  return {
    text: page.body.textContent,
    widths: all("img").map(image => image.naturalWidth),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    injected: all("script, b, [onerror]").length,
    elsewhere: all("[src], [href]").map(e => e.getAttribute("src") || e.getAttribute("href"))
      .filter(to => !to.startsWith("data:") && !page.getElementById(to.slice(1))),
  };
}));
</script>"""


def test_the_page_alone_shows_whole_in_a_browser_wide_and_narrow(ruled, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not on PATH.")
    page = html.escape((ruled[0] / "report.html").read_text("utf-8"))
    frames = "".join(f'<iframe width={w} srcdoc="{page}"></iframe>' for w in (1200, 360))
    (tmp_path / "frames.html").write_text(f"<meta charset=utf-8>{_INSPECT}{frames}", "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    shown = subprocess.run([browser, *flags], capture_output=True, check=True, timeout=300).stdout
    wide, narrow = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.decode())[1]))
    for seen in (wide, narrow):
        assert len(seen["widths"]) >= 5 and min(seen["widths"]) > 0
        assert (seen["overflow"], seen["injected"], seen["elsewhere"]) == (0, 0, [])
        assert LEVEL in seen["text"] and "<img src=x onerror=alert(1)>" in seen["text"]


KINDS = {
    "adaptive, with a late panel and a budget": (
        {"masking": "adaptive", "budget": 0.8, "task_args": {"panel": True}},
        ["start from the top again once its result is in", "takes 2 steps", "own rules"],
    ),
    "one agent for all prices": (
        {"single_agent": True, "price_range": (0.05, 0.5)},
        ["At which price", "0.05 to 0.5", "The two agree in"],
    ),
    "nothing on sale": (
        {"observer": "none", "task_args": {"on_sale": False}},
        ["Nothing is on sale", "own rules"],
    ),
    "a baseline": ({"observer": "every:2"}, ["the fixed rule every:2", "How it learned"]),
    "SB3": ({"engine": "sb3"}, ["The two agree in", "How it learned"]),
    "SAC on a crowd": (
        {"task": CROWD, "player_algo": "sac", "masking": "probability", "steps": 64},
        ["8 of 200 features", "Left out are 180 measurements", "the other 180 together"],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run(kind, cli):
    changes, expected = KINDS[kind]
    with_verdict(lookout.train(out="run", quiet=True, **{"task": WARD} | TINY | changes))
    # Without dice, a pair that has hardly learned may buy nothing.
    made = cli.json("report", "run", "--episodes", 12, "--no-deterministic")
    assert made["report"] == str(Path("run", "report.html"))
    assert [text for text in expected if text not in words("run")] == []
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(made["findings"]))
    assert made["warnings"] == []


def test_a_sweep_with_a_failed_trial(swept, cli):
    shutil.copytree(swept, "sweep")
    record = json.loads(Path("sweep", "study.json").read_text())
    lost = next(t for t in record["trials"] if (t["condition"], t["seed"]) == ("price=2", 1))
    lost.update(status="failed", error="The <pump> broke.")
    edit_json(Path("sweep", "study.json"), trials=record["trials"], episodes_sha256="")
    episodes = pd.read_csv("sweep/episodes.csv")
    episodes = episodes.query("not (condition == 'price=2' and seed == 1 and arm == 'learned')")
    episodes.to_csv("sweep/episodes.csv", index=False)

    made = cli.json("report", "sweep", "--episodes", 12)
    assert made["warnings"][0].startswith("1 of 8 trials failed.")
    assert made["findings"][0].endswith("at price=0.4.")  # The nearer to the task's own prices
    for text in ("The <pump> broke.", "Hollow marks", "2 training seeds", "After retraining, "):
        assert text in words("sweep")

    # Spend is comparable only at the same prices.
    own = episodes.query("arm == 'learned' and condition == 'price=2'")
    point = numbers("sweep", "frontier").set_index("condition").loc["price=2"]
    assert point["spend_mean"] == pytest.approx(own["cost"].mean() * 0.4 / 2)
    assert (point["mean"], point["seeds"]) == (pytest.approx(own["task_return"].mean()), 1)
    assert numbers("sweep", "retrained")["measurement"].tolist() == ["spare"]
    assert set(numbers("sweep", "withheld")["seeds"]) == {2}
    assert "Did you mean 'price=0.4'" in cli.refused("report", "sweep", "--condition", "price=0.5")


def test_a_recheck_mixes_in_nothing_from_the_terms_of_training(swept):
    lookout.recheck(swept, noise=3, out="noisy", quiet=True)
    made = lookout.report("noisy")
    assert "recheck with noise=3" in made["warnings"][0]
    names = {Path(file).stem for file in made["files"]}
    assert {"frontier", "retrained"} <= names and not {"withheld", "tree", "timeline"} & names


def test_a_sweep_with_nothing_finished_replaces_only_an_earlier_report(swept, ruled, cli):
    shutil.copytree(swept, "sweep")
    shutil.copytree(ruled[0] / "report", "sweep/report")
    shutil.copy(ruled[0] / ".lookout-report.json", "sweep")
    Path("sweep/report/notes.csv").write_text("mine")
    trials = json.loads(Path("sweep/study.json").read_text())["trials"]
    trials = [trial | {"status": "missing"} for trial in trials]
    edit_json(Path("sweep/study.json"), trials=trials, episodes_sha256="")
    episodes = Path("sweep/episodes.csv")
    episodes.write_text(episodes.read_text("utf-8").partition("\n")[0] + "\n", "utf-8")

    answer = cli.ok("report", "sweep")
    assert "no findings yet" in answer.out and "8 of 8 trials did not finish" in answer.err
    assert [path.name for path in Path("sweep/report").glob("[!.]*")] == ["notes.csv"]


def test_an_unfinished_run_of_a_live_task():
    run = lookout.train(Ward, "run", quiet=True, observer="full", **TINY)
    Path(run, "summary.json").unlink()
    metrics = Path(run, "metrics.jsonl")
    metrics.write_text("".join(metrics.read_text().splitlines(True)[:2]) + '{"step": 19')
    with pytest.raises(lookout.InputError, match="live Python object"):
        lookout.report(run)
    made = lookout.report(run, task=Ward, out="elsewhere", episodes=4)
    assert made["warnings"][0].startswith("Training is unfinished, at step 128 of 256.")
    assert "unfinished" in words("elsewhere") and not Path(run, "report.html").exists()


def test_refusals(ruled, swept, cli, monkeypatch, tmp_path):
    run = ruled[0]
    assert "not a run folder" in cli.refused("report", "nowhere")
    assert "2 or more" in cli.refused("report", run, "--episodes", 1)
    assert "is for a sweep" in cli.refused("report", run, "--condition", "price=1")
    Path("report.html").write_text("mine")
    assert "not from an earlier report" in cli.refused("report", run, "--out", ".")
    assert Path("report.html").read_text() == "mine"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    assert "--trust" in cli.refused("report", run)
    assert "--trust" in cli.refused("report", swept)
