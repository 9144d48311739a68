"""One round of retraining: take what arrived, train the arms, judge them, and commit one version."""
