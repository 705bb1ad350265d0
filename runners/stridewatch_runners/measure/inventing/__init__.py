"""Values and sizes that a suite does not give. An impl that is unlike the reference on them is fragile, not wrong."""
