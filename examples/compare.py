"""Train SAC on the example plants, and score it between random actions and a classical rule."""

import argparse

import dispatch
import gearbox
import greenhouse
import linear_quadratic
import pumps
import reactor
from gymnasium import spaces

PLANTS = {
    "reactor": (reactor.Reactor, reactor.controller),
    "pumps": (pumps.Pumps, pumps.controller),
    "gearbox": (gearbox.Gearbox, gearbox.controller),
    "dispatch": (dispatch.Dispatch, dispatch.controller),
    "linear_quadratic": (linear_quadratic.LinearQuadratic, linear_quadratic.controller),
    "greenhouse": (greenhouse.Greenhouse, greenhouse.controller),
}
EPISODES = 50
FIRST_SCORING_SEED = 2**31  # far from the small seeds that runs are given


def mean_return(env, act, episodes):
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=FIRST_SCORING_SEED + episode)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total += reward
    return total / episodes


def random_policy(env, seed):
    """Uniform over the legal actions."""
    env.action_space.seed(seed)
    observations = env.observation_space
    if isinstance(observations, spaces.Dict) and "action_mask" in observations.spaces:
        return lambda observation: env.action_space.sample(observation["action_mask"])
    return lambda observation: env.action_space.sample()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", choices=PLANTS)
    parser.add_argument("--steps", type=int, default=20_000, help="training steps for each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()

    import softac  # here, so that scoring a controller does not need it

    print(f"{'plant':<17}{'seed':>5}{'random':>13}{'controller':>13}{'learned':>13}{'share':>8}")
    for name in arguments.plants or PLANTS:
        plant, controller = PLANTS[name]
        env = plant()
        random = mean_return(env, random_policy(env, seed=0), EPISODES)
        classical = mean_return(env, controller, EPISODES)
        for seed in arguments.seeds:
            agent = softac.SAC(plant, seed=seed)
            agent.learn(arguments.steps)
            learned = mean_return(env, agent.policy.act, EPISODES)
            share = (learned - random) / (classical - random)
            returns = f"{random:>13.2f}{classical:>13.2f}{learned:>13.2f}"
            print(f"{name:<17}{seed:>5}{returns}{share:>8.3f}", flush=True)


if __name__ == "__main__":
    main()
