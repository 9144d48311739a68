"""Reads executables, under caps on time and memory, into features and rule matches. Never runs them."""
