"""Checksum lists, signatures, and finding the files that were damaged in transit.

Read `verify` first. One run reports every damaged file, so that one more trip is enough. Nothing here alters a bundle.
"""
