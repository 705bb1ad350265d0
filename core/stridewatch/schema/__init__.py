"""The wire schema: what runners, the service and clients exchange."""
