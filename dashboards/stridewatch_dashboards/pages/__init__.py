"""The routes, a file a page or a few that belong together."""
