"""Python itself, and the other programs of `--with`, which travel as conda-forge packages.

Read provider.py first. Python and micromamba always travel with them, so the target needs nothing of its own.
"""
