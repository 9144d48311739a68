"""Reports and explanations as people read them: in the terminal, and as pages that work offline."""
