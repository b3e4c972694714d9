"""The commands of the connected host, which install.pyz leaves out. Read fetch.py first.

Each parses its arguments, calls bundler.fetch or the cache, and prints the result. None makes a decision of its own.
"""
