"""Files, locks, processes, threads and text, with no knowledge of packages or bundles.

Read transaction.py first: every change to a destination goes through it, and survives a kill or a power cut as the
old state or the new.
"""
