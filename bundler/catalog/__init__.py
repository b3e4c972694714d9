"""Reads the data in manifests/: torch's releases and builds, the packages around it, machines and libraries.

Read torch.py first. Nothing here uses the network. A release that the catalog lacks is still allowed, and where a
downloaded wheel disagrees with the catalog, the wheel is believed.
"""
