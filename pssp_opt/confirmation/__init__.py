"""Retraining a study's finalists, selecting the winner, and scoring it on the test sets."""
