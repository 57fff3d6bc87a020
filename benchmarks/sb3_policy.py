"""Which sensors does a finished policy need? The figures behind docs/stable-baselines3.md.

    python -m benchmarks.sb3_policy [--out runs/sb3-policy] [--seeds 0 1 2]

Stock PPO learns CartPole-v1 without Lookout. Frozen, it then plays behind every fixed subset of
the sensors, behind every:K, and behind learned observers. What is finished is kept in the folder.
"""

import argparse
import json
import shutil
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import lookout

SENSORS = ("cart_position", "cart_velocity", "pole_angle", "pole_angular_velocity")
SUBSETS = [subset for size in (1, 2, 3) for subset in combinations(SENSORS, size)]
RULES = [*(f"every:{k}" for k in range(2, 9)), *(f"fixed:{','.join(s)}" for s in SUBSETS)]
SHARE_TO_KEEP = 0.95
EPISODES = 1000
# The best return on 300 readings in an episode, of the 2,000 that it offers
LEARNING = {"price": 1, "price_scale": 0, "target_spend": 300, "steps": 1_500_000}

Result = dict[str, Any]


def train_policy(out: Path) -> None:
    """With SB3 and Gymnasium alone, and the RL Zoo's settings for CartPole."""
    env = VecNormalize(make_vec_env("CartPole-v1", 8, seed=0), norm_reward=False)
    model = PPO(
        *("MlpPolicy", env),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * max(left, 0),
        clip_range=lambda left: 0.2 * max(left, 0),
        seed=0,
        device="cpu",
    ).learn(100_000)
    env.training = False
    print(f"SB3's own evaluation of the policy: {evaluate_policy(model, env, 24)[0]:.1f}")
    env.save(str(out / "vec_normalize.pkl"))
    model.save(out / "policy.zip")


def measure(out: Path, observer: str, **settings: Any) -> Result:
    """The policy behind one observer, on episodes that neither training nor selection saw."""
    label = " ".join([observer, *(f"{name} {value}" for name, value in settings.items())])
    folder = out / "".join(c if c.isalnum() else "-" for c in label)
    saved = folder / "benchmark.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)
        files = {"player": out / "policy.zip", "vec_normalize": out / "vec_normalize.pkl"}
        start = time.process_time()
        lookout.train(
            "cartpole", folder, observer=observer, threads=1, quiet=True, **files, **settings
        )
        seconds = time.process_time() - start
        summary = lookout.evaluate(folder, episodes=EPISODES, export=False)
        saved.write_text(json.dumps(summary | {"seconds": seconds}))
    return dict(json.loads(saved.read_text()))


def readings(result: Result) -> float:
    """In a step, of the four that there are."""
    return float(sum(result["measure_rate"].values()))


def row(label: str, result: Result, full_return: float) -> str:
    task_return = result["task_return"]
    mean, margin = task_return["mean"], task_return["ci95"][1] - task_return["mean"]
    cells = [label, f"{mean:.1f} ± {margin:.1f}", f"{mean / full_return:.1%}"]
    cells += [f"{readings(result):.2f}", *(f"{result['measure_rate'][s]:.2f}" for s in SENSORS)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/sb3-policy"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the observer")
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    if not (out / "policy.zip").exists():
        train_policy(out)

    rules = {f"`{rule}`": measure(out, rule) for rule in ["full", *RULES]}
    learned = {
        f"learned, seed {seed}": measure(out, "learned", seed=seed, **LEARNING)
        for seed in arguments.seeds
    }
    full_return = rules["`full`"]["task_return"]["mean"]
    columns = ["Observer", "Task return", "Kept", "Readings a step", *SENSORS]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for label, result in (rules | learned).items():
        print(row(label, result, full_return))

    def keeps(result: Result) -> bool:
        return bool(result["task_return"]["mean"] >= SHARE_TO_KEEP * full_return)

    best = min((rule for rule in rules if keeps(rules[rule])), key=lambda r: readings(rules[r]))
    wins = sum(keeps(r) and readings(r) < readings(rules[best]) for r in learned.values())
    print(f"\nThe cheapest rule that keeps {SHARE_TO_KEEP:.0%} is {best}.")
    print(f"{wins} of {len(learned)} learned observers keep as much on fewer readings.")
    print(f"Training one took at most {max(r['seconds'] for r in learned.values()):.0f} s of CPU.")


if __name__ == "__main__":
    main()
