"""Studies in SQLite or PostgreSQL: Optuna's rows, claims, heartbeats and migrations."""
