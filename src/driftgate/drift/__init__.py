"""What changed between two sets of rows, and whether it deserves an alarm. Arrays in, values out."""
