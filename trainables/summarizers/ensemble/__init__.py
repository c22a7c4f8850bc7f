"""Several trained summarisers as one, and the choice of which."""
