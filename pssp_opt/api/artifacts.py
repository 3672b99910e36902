"""Selecting the artifact store for a command."""

from pssp_opt.cache.artifact_store import use_artifacts

__all__ = ["use_artifacts"]
