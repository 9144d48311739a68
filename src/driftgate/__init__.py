"""Keeps a malware classifier current when labels are scarce."""
