"""Model directories, the model card, and prediction."""
