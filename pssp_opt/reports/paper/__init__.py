"""A study's methods paragraph, references, tables and figures, for publication."""
