"""The commands that need no network. They travel in install.pyz, so they run on Python 3.8."""
