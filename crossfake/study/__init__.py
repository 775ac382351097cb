"""A study on disk: its params, aliases and fingerprints, and making, upgrading and checking it."""
