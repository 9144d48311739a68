"""One reader for each format of table. `tables/source.py` chooses among them."""
