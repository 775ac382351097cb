"""Scores become metrics with intervals."""
