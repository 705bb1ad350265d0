"""Sweeps the calls of tests, in their own process: `assert_layouts` and the pytest plugin."""
