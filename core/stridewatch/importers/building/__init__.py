"""From the drafts of an importer to checked runs."""
