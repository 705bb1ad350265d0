"""Verdicts: choosing a run's baseline, judging it once, and serving the answer."""
