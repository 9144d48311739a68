"""Ways to learn from unlabeled rows. Each supplies its unsupervised loss to the one loop."""
