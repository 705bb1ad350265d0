"""The commit graph, as far as runs have told it."""
