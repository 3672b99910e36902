"""Recommended next steps for a study, with the commands that perform them."""
