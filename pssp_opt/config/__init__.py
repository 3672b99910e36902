"""Study and config files: parsed, overridden and validated once, into typed values."""
