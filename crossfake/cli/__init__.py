"""The `crossfake` command: arguments and printing only."""
