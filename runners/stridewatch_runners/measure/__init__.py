"""Builds the operands of a case, checks it and times it, all in the calling process."""
