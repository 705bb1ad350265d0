"""A typed client for the service."""

from stridewatch.client.client import Client

__all__ = ["Client"]
