"""Working inside a CI system: finding the commit, and reporting back."""
