"""A bundle's wheels as a package index, served or written out as static files.

Read `index` first. Only the wheels that the manifest lists are offered, each with its hash.
"""
