"""Trains a one-hidden-layer network to tell two interleaved spirals apart, with numpy alone."""

import argparse
import json
from pathlib import Path

import numpy as np


def spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(2, size=count)
    radius = rng.uniform(0.1, 1, size=count)
    angle = 3 * np.pi * radius + np.pi * labels
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return points + rng.normal(scale=0.03, size=points.shape), labels


def train(width: int, lr: float, steps: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(3, width)) * 2, rng.normal(size=width) / width**0.5]
    velocities = [np.zeros_like(weight) for weight in weights]

    def forward(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inputs = np.column_stack([points, np.ones(len(points))])
        hidden = np.tanh(inputs @ weights[0])
        return inputs, hidden, hidden @ weights[1]

    for _ in range(steps):
        points, labels = spirals(rng, 64)
        inputs, hidden, logits = forward(points)
        error = (1 / (1 + np.exp(-logits)) - labels) / len(labels)
        gradients = [inputs.T @ (np.outer(error, weights[1]) * (1 - hidden**2)), hidden.T @ error]
        for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
            velocity *= 0.9
            velocity += gradient
            weight -= lr * velocity

    points, labels = spirals(rng, 2000)
    logits = forward(points)[2]
    return {
        "accuracy": float(np.mean((logits > 0) == labels)),
        "loss": float(np.mean(np.logaddexp(0, logits) - labels * logits)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in {"width": int, "lr": float, "steps": int, "seed": int, "out": Path}.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    args = parser.parse_args()
    args.out.write_text(json.dumps(train(args.width, args.lr, args.steps, args.seed)))
