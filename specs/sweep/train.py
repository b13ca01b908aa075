"""Fits a softmax classifier to synthetic, badly scaled features, by SGD with momentum."""

import argparse
import json
from pathlib import Path

import numpy as np

CLASSES, FEATURES, BATCH, STEPS = 5, 30, 32, 300

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--momentum", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--out-dir", type=Path, required=True)
args = parser.parse_args()

# The task and its test set are the same in every run. The seed draws the training batches.
task = np.random.default_rng(0)
centres = task.normal(0, 0.5, (CLASSES, FEATURES))
scales = np.geomspace(0.1, 10, FEATURES)


def examples(rng, count):
    labels = rng.integers(CLASSES, size=count)
    return (centres[labels] + rng.normal(size=(count, FEATURES))) * scales, labels


test_inputs, test_labels = examples(task, 4000)
batches = np.random.default_rng([1, args.seed])
weights, velocity = np.zeros((2, FEATURES, CLASSES))
curve = ["step,loss"]
for step in range(1, STEPS + 1):
    inputs, labels = examples(batches, BATCH)
    logits = inputs @ weights
    log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    gradient = inputs.T @ (np.exp(log_p) - np.eye(CLASSES)[labels]) / BATCH
    velocity = args.momentum * velocity + gradient
    weights -= args.lr * velocity
    curve.append(f"{step},{-log_p[np.arange(BATCH), labels].mean():.6f}")

accuracy = np.mean((test_inputs @ weights).argmax(axis=1) == test_labels)
(args.out_dir / "curves").mkdir(exist_ok=True)
(args.out_dir / "curves" / "training.csv").write_text("\n".join(curve) + "\n")
(args.out_dir / "results.json").write_text(json.dumps({"accuracy": accuracy}))
