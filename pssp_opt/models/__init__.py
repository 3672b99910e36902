"""Networks and their hyperparameters, independent of files, trials and databases."""
