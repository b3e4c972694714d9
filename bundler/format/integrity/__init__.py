"""Checksums, signatures, and what the journey did to a bundle's files."""
