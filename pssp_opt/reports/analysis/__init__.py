"""Estimate each hyperparameter's effect on the score, accounting for seed noise."""
