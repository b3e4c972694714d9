"""A bundle's wheels as a package index, served or written out as static files."""
