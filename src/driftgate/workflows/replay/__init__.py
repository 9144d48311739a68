"""Feeds a historical table through the production code, with a simulated clock."""
