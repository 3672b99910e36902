"""Search spaces, the constraints on their configs, and the tree of shared stages."""
