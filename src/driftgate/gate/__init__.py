"""Decides what goes live. Evidence in, reasons out: no database, clock or file."""
