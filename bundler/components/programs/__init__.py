"""Python itself, and the other programs of `--with`, which travel as conda-forge packages.

Read provider.py first. Python travels with any `--with`, so the target needs nothing of its own. A library or a
program that a plan turns out to need (system_needs.py) travels without it, unless it is the compiler.
"""
