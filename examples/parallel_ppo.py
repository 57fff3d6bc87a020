"""Train on Lookout's parallel environment with no Lookout learner: stock PPO plays both roles.

python examples/parallel_ppo.py
"""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import lookout


class Team(gym.Env):
    """Both agents as one. Its action is the observer's mask, then the player's choice."""

    def __init__(self, task="suite-diagnosis"):
        self.agents = lookout.parallel_env(task)
        mask, choice = (self.agents.action_space(agent) for agent in ("observer", "player"))
        self.action_space = gym.spaces.MultiDiscrete([2] * mask.n + [choice.n])
        self.observation_space = self.agents.observation_space("player")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        observations, infos = self.agents.reset(seed=seed)
        return observations["player"], infos["player"]

    def step(self, action):
        results = self.agents.step({"observer": action[:-1], "player": action[-1]})
        return tuple(result["player"] for result in results)  # Both see and earn the same.

    def close(self):
        self.agents.close()


def train(steps=20_000, seed=0):
    """The mean net return of the trained team."""
    env = make_vec_env(Team, n_envs=16, seed=seed)
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=0.005,
        n_steps=16,
        batch_size=128,
        n_epochs=4,
        gamma=1.0,
        ent_coef=0.02,
        seed=seed,
        device="cpu",
    )
    model.learn(steps)
    net_return, _ = evaluate_policy(model, env, n_eval_episodes=500)
    env.close()
    return net_return


if __name__ == "__main__":
    print(f"Net return: {train():.2f}. With no tests at all, the best is 0.40.")
