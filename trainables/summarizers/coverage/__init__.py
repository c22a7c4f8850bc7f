"""The coverage model: predict what the reference will say, and pick the sentences that cover it best."""
