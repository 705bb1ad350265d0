"""The one place that knows what follows what: store, judge, confirm, alert, notify."""
