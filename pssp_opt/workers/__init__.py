"""The processes that run a study: launcher, workers and trainers, locally or under Slurm."""
