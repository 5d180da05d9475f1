"""What the scores mean: the verdict, the trading view and forecast intervals."""
