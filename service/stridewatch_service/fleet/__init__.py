"""The runner fleet: jobs that runners lease, confirmation and bisection."""
