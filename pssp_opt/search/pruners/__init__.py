"""Pruners, which decide whether a trial continues, pauses or stops, and which is promoted."""
