"""Reads zips and wheels safely and fast."""
