"""Pure functions over arrays. The service, `compare` and `detect` call the same ones."""
