"""Training: arrays in, models out. No database, clock or file."""
