"""The multilayer perceptrons, and the one loop that trains them."""
