"""What a network's outputs cost, and the gradient of that."""
