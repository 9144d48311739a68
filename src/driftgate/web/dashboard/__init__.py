"""The pages for people. They are rendered here, and have no scripts."""
