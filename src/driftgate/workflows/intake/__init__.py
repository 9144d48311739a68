"""Takes samples and labels in, screens and scores them, and says which to label next."""
