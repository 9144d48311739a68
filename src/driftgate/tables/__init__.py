"""The one way in, and out, for every table."""
