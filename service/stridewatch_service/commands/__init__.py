"""The subcommands that need the service's own packages."""
