"""A case as a value, and pure functions that sweep, select, shard and shrink cases. No process, no device."""
