"""Installs a bundle with no network, and looks after what it installed."""
