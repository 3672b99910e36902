"""The report's template, installed as `pssp_opt.dashboards`."""
