"""The papers for a transfer: a review page, an SBOM, the licence texts, and lists for a vulnerability scan.

Read `papers` first. They describe a bundle that was just verified, need no network, and escape all text from it.
"""
