"""A folder for each operator: `entry` checks the arguments, `plan` lays out the launch, and `kernel` runs it."""
