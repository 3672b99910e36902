"""Loading the files that `--plugin` names."""

from pssp_opt.models.user_networks import load_plugins

__all__ = ["load_plugins"]
