"""Compares repacked wheels with real builds. Read `__main__.py` first."""
