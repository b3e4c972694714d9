"""Readers for the file formats that `-r`, `-c` and `--override` take: one `Reader` to a format, listed in registry.py.

Read reader.py first, then lock.py for what all locks share. A reader opens no connection, runs none of a project's
code and knows no target: what depends on the target becomes a marker or a `Requirement.condition`.
"""
