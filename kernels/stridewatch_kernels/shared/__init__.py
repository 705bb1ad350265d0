"""What more than one operator uses. Nothing here imports an operator."""
