"""A 50 Hz plant beside a learner whose chunks take about 200 ms."""

import tempfile
import time

import gymnasium
import numpy as np

import softac

PERIOD, STEPS = 0.02, 2_000
HEAVY = {"critic_layers": (704, 704), "batch_size": 256, "updates_per_step": 4, "warmup_steps": 50}


def chunk_milliseconds():
    agent = softac.SAC("Pendulum-v1", **HEAVY).learn(70)
    updates, started = agent.updates, time.perf_counter()
    agent.learn(80)
    return (
        1e3 * (time.perf_counter() - started) / (agent.updates - updates) * agent.config.chunk_size
    )


def latencies(run_dir):
    env, timings = gymnasium.make("Pendulum-v1"), []
    spaces = softac.Spaces(env.observation_space, env.action_space)
    with softac.SAC(spaces, realtime=True, run_dir=run_dir, **HEAVY) as agent:
        observation, _ = env.reset(seed=0)
        for _ in range(STEPS):
            tick = time.perf_counter()
            action = agent.act(observation)
            acted = time.perf_counter()
            observation, reward, terminated, truncated, _ = env.step(action)
            stepped = time.perf_counter()
            agent.observe(observation, reward, terminated, truncated)
            timings.append((acted - tick, time.perf_counter() - stepped, truncated))
            if terminated or truncated:
                observation, _ = env.reset()
            time.sleep(max(tick + PERIOD - time.perf_counter(), 0))
        return np.array(timings).T, agent.updates


if __name__ == "__main__":
    print(f"A chunk takes {chunk_milliseconds():.0f} ms.")
    with tempfile.TemporaryDirectory() as folder:
        timings, updates = latencies(folder)
    print(f"{STEPS:,} steps and {updates:,} updates, with a run folder:")
    acting, observing, ends = timings
    calls = {
        "act": acting,
        "observe": observing[ends == 0],
        "observe at an end": observing[ends == 1],
    }
    for name, seconds in calls.items():
        median, tail, most = np.percentile(1e3 * seconds, [50, 99, 100])
        late = np.sum(seconds > PERIOD)
        print(f"{name}: median {median:.2f} ms, 99th {tail:.2f}, most {most:.2f}; {late} late")
