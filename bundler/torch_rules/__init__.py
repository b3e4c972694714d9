"""Which backend, from which source, with which caps."""
