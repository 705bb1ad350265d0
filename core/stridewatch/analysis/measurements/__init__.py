"""What the rest of analysis works on: results as points, their history, and the noise that is assumed of them."""
