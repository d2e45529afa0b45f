"""A trunk of your own: gated layers, with a learned mix of each layer and its input.

`net` makes each layer's parameters on the first pass, so one function is all there is to write.
It runs on JAX in training and on NumPy when acting: use `net.xp` for array functions.
"""

import tempfile
from pathlib import Path

import numpy as np

import softac


def gated(net, x, widths):
    x = net.linear(x, widths[0])
    for width in widths:
        inside = net.linear(x, width) * net.xp.tanh(net.linear(x, width))
        share = net.parameter(np.full((1, width), 0.5))
        x = net.norm(x + share * net.dropout(inside))
    return net.relu(x)


if __name__ == "__main__":
    agent = softac.SAC("Pendulum-v1", trunk=gated, progress=True).learn(6_000)
    print(agent.evaluate())

    with tempfile.TemporaryDirectory() as folder:
        agent.policy.save(Path(folder, "policy.safetensors"))
        # A file holds no code, so the trunk is passed again.
        policy = softac.load_policy(Path(folder, "policy.safetensors"), trunk=gated)
    print(policy.act([1.0, 0.0, 0.0]))
