"""Looks after a home: making it, backups, checks, retention and tokens."""
