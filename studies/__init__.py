"""Shipped studies and configs, installed as `pssp_opt.studies`."""
