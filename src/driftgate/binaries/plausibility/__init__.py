"""The plausibility model: how likely bytes or text are, by the frequency of adjacent pairs in clean input."""
