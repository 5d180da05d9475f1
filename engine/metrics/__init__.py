"""The sums that metrics are made from."""
