"""Drives the real service through seeded histories of good and bad weeks, and marks it on truth that it never sees."""
