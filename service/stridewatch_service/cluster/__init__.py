"""The private PostgreSQL cluster that `serve` runs when it is given no database."""
