"""Looks versions up, compares them, and exports what they hold."""
