"""Each stage beside its peer, and what users wait for. Run with ``make bench``."""
