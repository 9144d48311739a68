"""The database, which is the only truth. Each module keeps one kind of record."""
