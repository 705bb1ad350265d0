"""Reporting a check to GitHub: one comment on the pull request, and a status on its head."""
