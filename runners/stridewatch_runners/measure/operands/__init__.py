"""The arguments of a call, and the memory that holds them."""
