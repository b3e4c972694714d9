"""The commands that need no network, and travel in install.pyz."""
