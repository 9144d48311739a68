"""The boosted trees or random forest that every arm is blended with."""
