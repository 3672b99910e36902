"""Schedulers, which apply the budget, constraints and retries, and give workers their jobs."""
