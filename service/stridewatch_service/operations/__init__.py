"""Running the service: health, metrics, logs, backups and retention."""
