"""Errors, settings, tables, files and progress. This part knows nothing of faces."""
