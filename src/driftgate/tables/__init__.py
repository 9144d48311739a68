"""Reads and writes every table. To add an input format, see `formats/__init__.py`."""
