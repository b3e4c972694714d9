"""Installs a bundle with no network: one module for each kind, and the check that follows."""
