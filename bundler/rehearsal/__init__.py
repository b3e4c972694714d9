"""Installs a planned environment on this host, and runs it with no network."""
