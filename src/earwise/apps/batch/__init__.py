"""Many inputs at once: on every core or a cluster, and resumed after a stop."""
