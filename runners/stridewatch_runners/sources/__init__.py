"""Where cases come from. Each source turns the name of a suite into operators."""
