"""Simulated timings of unchanged code, on fleets unlike the one that was recorded."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Fleet:
    cases: int = 48
    cards: int = 3
    noise: float = 1.0  # times an H100's
    tails: float = 30  # Student's degrees of freedom
    shared: float = 0.0  # noise that multiplies a whole run
    spikes: float = 0.0  # the share of results that something else on the machine slows by 10% to 60%
    samples: int = 20
    kind: str = "cuda"


FLEETS = {
    "a quarter of the noise": Fleet(noise=0.25),
    "three times the noise": Fleet(noise=3),
    "6 cases": Fleet(cases=6),
    "400 cases": Fleet(cases=400),
    "12 cards": Fleet(cards=12),
    "heavy tails": Fleet(tails=4),
    "a shared card": Fleet(spikes=0.005),
    "a crowded card": Fleet(spikes=0.05),
    "single samples": Fleet(samples=1, noise=2),
    "a busy CPU": Fleet(kind="cpu", noise=5, tails=4, shared=0.05, spikes=0.02, cards=2),
}


def simulate(fleet, seed, runs=120):
    rng = np.random.default_rng(seed)
    level = np.exp(rng.uniform(np.log(5), np.log(1000), fleet.cases))
    noise = np.hypot(0.08, level * rng.lognormal(np.log(0.001), 0.8, fleet.cases)) * fleet.noise
    loading = rng.uniform(0.06, 0.15, fleet.cases) * fleet.noise
    cards = 1 + np.clip(0.004 * rng.standard_t(2, (fleet.cards, fleet.cases)), -0.03, 0.03)
    simulated = []
    for number in range(runs):
        times = level * cards[number % fleet.cards]
        times *= np.exp((loading * rng.normal() + noise * rng.standard_t(fleet.tails, fleet.cases)) / level)
        times *= np.exp(fleet.shared * rng.standard_t(fleet.tails))
        times *= np.where(rng.random(fleet.cases) < fleet.spikes, rng.uniform(1.1, 1.6, fleet.cases), 1)
        samples = times * np.exp(2 * noise / level * rng.normal(size=(fleet.samples, fleet.cases)))
        cases = {f"case{index}": column for index, column in enumerate(samples.T.tolist())}
        simulated.append({"card": str(number % fleet.cards), "gpu": "simulated", "kind": fleet.kind, "cases": cases})
    return simulated
