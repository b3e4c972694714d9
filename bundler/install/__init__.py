"""Installs a bundle with no network, and then checks it, reports on it or rolls it back.

Read driver.py first, then installer.py, the seam that each module of `components` implements. An install happens
whole or not at all, writes only inside its destinations, and records each of its files in the receipt.
"""
