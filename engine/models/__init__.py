"""The models that a candidate can be, and how each is fitted to a fold."""
