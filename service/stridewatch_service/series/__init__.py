"""Series: each case's points over time, and the changes in them."""
