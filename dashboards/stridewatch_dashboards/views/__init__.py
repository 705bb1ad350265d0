"""What pages and reports show, worked out with no database and no web framework."""
