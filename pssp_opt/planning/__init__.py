"""Study setup that needs the networks: file validation, priors, model sizes and workloads."""
