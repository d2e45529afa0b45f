"""SAC's losses in float64, written from the paper. It shares no code with the package."""

import numpy as np
from scipy.stats import norm


def network(layers, x):
    for layer in layers[:-1]:
        x = np.maximum(x @ layer["weight"] + layer["bias"], 0)
    return x @ layers[-1]["weight"] + layers[-1]["bias"]


def sample(actor, observation, noise):
    mean, log_std = np.split(network(actor, observation), 2, axis=1)
    std = np.exp(np.clip(log_std, -20, 2))
    u = mean + std * noise
    density = norm.pdf(u, mean, std) * np.cosh(u) ** 2
    return np.tanh(u), np.log(density).sum(axis=1)


def members(ensemble):
    size = len(ensemble[-1]["weight"])
    return [[{name: a[i] for name, a in layer.items()} for layer in ensemble] for i in range(size)]


def twin_q(critics, observation, action):
    return [network(twin, np.hstack([observation, action]))[:, 0] for twin in members(critics)]


def critic_loss(critics, targets, actor, alpha, batch, noise):
    action, log_prob = sample(actor, batch.next_observation, noise)
    value = np.minimum(*twin_q(targets, batch.next_observation, action)) - alpha * log_prob
    y = batch.reward + batch.discount * value
    return sum(np.mean((q - y) ** 2) / 2 for q in twin_q(critics, batch.observation, batch.action))


def actor_loss(actor, critics, alpha, batch, noise):
    action, log_prob = sample(actor, batch.observation, noise)
    return np.mean(alpha * log_prob - np.minimum(*twin_q(critics, batch.observation, action)))


def derivative(loss, array, index, step=1e-7):
    """Of `loss()` by one entry of an array that it reads, by central differences."""
    original = array[index]
    array[index] = original + step
    above = loss()
    array[index] = original - step
    below = loss()
    array[index] = original
    return (above - below) / (2 * step)


def first_adam_step(gradient, rate):
    return -rate * gradient / (np.abs(gradient) + 1e-8)


def project(values, weights, support):
    """Each atom's probability, split between the two nearest points of the support."""
    result = np.zeros(len(support))
    for value, weight in zip(np.clip(values, support[0], support[-1]), weights, strict=True):
        result += weight * np.maximum(0, 1 - np.abs(support - value) / (support[1] - support[0]))
    return result


def quantile_huber(quantiles, targets):
    """For one prediction and equally likely targets."""
    losses = []
    for index, quantile in enumerate(quantiles):
        level = (2 * index + 1) / (2 * len(quantiles))
        for error in targets - quantile:
            huber = error**2 / 2 if abs(error) <= 1 else abs(error) - 0.5
            losses.append(abs(level - (error < 0)) * huber)
    return np.mean(losses)


def batch_normalised_network(layers, x):
    """Batch norm on the input and before each ReLU, in training mode."""

    def normalise(layer, x):
        return (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 1e-3) * layer["gain"] + layer["shift"]

    x = normalise(layers[0], x)
    for linear, norm_layer in zip(layers[1:-1:2], layers[2:-1:2], strict=True):
        x = np.maximum(normalise(norm_layer, x @ linear["weight"]), 0)
    return x @ layers[-1]["weight"] + layers[-1]["bias"]
