"""Writes each period's report, and explains a sample's verdict."""
