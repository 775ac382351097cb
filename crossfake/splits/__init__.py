"""Training, validation and test sets that share nothing they should not."""
