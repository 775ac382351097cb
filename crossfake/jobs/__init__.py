"""Per-clip work in worker processes, on this machine or on a cluster, and resuming it."""
