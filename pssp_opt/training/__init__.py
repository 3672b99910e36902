"""Training one config: batches, `TrainingState`, callbacks and the pipeline of stages."""
