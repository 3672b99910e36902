"""A study's status, progress display, HTML report, dashboard and paper files."""
