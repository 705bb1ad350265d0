"""Layouts: the ways in which an operand can lie in memory."""
