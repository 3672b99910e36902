"""Plotly figures of a study. A plot function returns None if it has no data to show."""
