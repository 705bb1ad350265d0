"""Whether each result of a run is worse than its history, beyond noise."""
