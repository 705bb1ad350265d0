"""The `stridewatch` command, a file a subcommand."""
