"""A read-only optuna-dashboard with pssp-opt's notes and figures."""
