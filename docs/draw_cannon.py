"""Draw cannon.png, the README's picture: python docs/draw_cannon.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import surrogate_uq as suq

inputs = suq.Inputs({"speed": suq.normal(mean=150, std=5), "angle": suq.uniform(low=40, high=50)})
X = suq.design(inputs, 30, random_state=0)
y = X[:, 0] ** 2 * np.sin(np.radians(2 * X[:, 1])) / 9.8
result = suq.propagate(suq.AutoSurrogate(inputs, random_state=0).fit(X, y), inputs, random_state=0)

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3.3), width_ratios=[2, 3], layout="constrained"
)
figure.colorbar(left.scatter(*X.T, c=y), label="range (m)")
left.set(xlabel="speed (m/s)", ylabel="angle (degrees)", title=f"{len(X)} runs of a cannon")
result.plot(threshold=2500, ax=right)
right.set_xlabel("range (m)")
beyond = result.probability(above=2500)
right.set_title(
    f"P(range > 2500) = {beyond.value:.2%} (95%: {beyond.low:.2%} to {beyond.high:.2%})"
)
for ax in (left, right):
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_name("cannon.png"), dpi=110, metadata={"Software": None})
