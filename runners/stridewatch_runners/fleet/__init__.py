"""The daemon: it leases jobs, checks out their commits and runs them."""
