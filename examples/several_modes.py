"""Two tasks with several equally good answers. A mixture policy keeps them all.

Run it with a file name, and matplotlib installed, to draw the picture in docs/presets.md.
"""

import sys

import gymnasium
import numpy as np
from gymnasium.spaces import Box

import softac

PEAKS = np.array([-0.5, 0.5])
GOALS = np.array([[5.0, 0], [-5, 0], [0, 5], [0, -5]])


class TwoPeaks(gymnasium.Env):
    """One decision, with two best actions."""

    observation_space = action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        return np.zeros(1), -20 * np.min((action[0] - PEAKS) ** 2), True, False, {}


class FourGoals(gymnasium.Env):
    """A point that starts between four goals, after Haarnoja et al., arXiv 1702.08165."""

    observation_space, action_space = Box(-7, 7, (2,), float), Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.position, self.steps = np.zeros(2), 0
        return self.position, {}

    def step(self, action):
        self.position = np.clip(self.position + action, -7, 7)
        self.steps += 1
        distance = np.linalg.norm(GOALS - self.position, axis=1).min()
        reward = -distance - 2 * np.sum(action**2)
        return self.position, reward, distance < 1, self.steps == 30, {}


def peak_samples(components, seed=0):
    agent = softac.SAC(
        TwoPeaks, components=components, temperature=0.2, warmup_steps=500, seed=seed
    ).learn(4_000)
    return agent.policy.act(np.zeros((10_000, 1)), deterministic=False)[:, 0]


def goal_paths(components, seed=0):
    # Values must be learned in every direction before the policy picks, hence the long warm-up.
    settings = {
        "temperature": 1,
        "gamma": 0.9,
        "n_step": 1,
        "warmup_steps": 4_000,
        "updates_from": 500,
    }
    agent = softac.SAC(FourGoals, components=components, seed=seed, **settings)
    policy, env, paths = agent.learn(8_000).policy, FourGoals(), []
    for _ in range(200):
        path, over = [env.reset()[0]], False
        while not over:
            position, _, *ends, _ = env.step(policy.act(path[-1], deterministic=False))
            path.append(position)
            over = any(ends)
        paths.append(np.array(path))
    return paths


def shares_near(points, centres, radius):
    offsets = np.reshape(points, (len(points), 1, -1)) - np.reshape(centres, (len(centres), -1))
    return np.mean(np.linalg.norm(offsets, axis=-1) < radius, axis=0)


def draw(samples, paths, file):
    import matplotlib.pyplot as plt

    figure, (left, *right) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    for (name, actions), colour in zip(samples.items(), ("C1", "C0"), strict=True):
        left.hist(actions, 100, range=(-1, 1), density=True, alpha=0.6, color=colour, label=name)
    left.set(title="Two equally good actions", xlabel="action", ylabel="density", ylim=(0, 3.9))
    left.legend(loc="upper center", frameon=False)
    for axes, (name, lines), colour in zip(right, paths.items(), ("C1", "C0"), strict=True):
        for line in lines:
            axes.plot(*line.T, color=colour, alpha=0.15, linewidth=1)
        for goal in GOALS:
            axes.add_patch(plt.Circle(goal, 1, fill=False))
        axes.set(title=f"Four goals: {name}", xlim=(-7, 7), ylim=(-7, 7), aspect=1)
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    samples = {"one Gaussian": peak_samples(1), "mixture": peak_samples(4)}
    paths = {"one Gaussian": goal_paths(1), "mixture": goal_paths(4)}
    for name in samples:
        print(f"{name}: near each peak {shares_near(samples[name], PEAKS, 0.2)}", end=", ")
        print(f"at each goal {shares_near([path[-1] for path in paths[name]], GOALS, 1)}")
    if len(sys.argv) > 1:
        draw(samples, paths, sys.argv[1])
