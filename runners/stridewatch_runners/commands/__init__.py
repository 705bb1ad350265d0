"""The subcommands that need the `runner` extra."""
