"""The one queue, for runners and for the service's own background work."""
