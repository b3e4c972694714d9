"""The ground that everything stands on: disk, threads, the transaction, limits, and plain text and records."""
