"""The papers for a transfer: a review page, an SBOM, the licence texts, and lists for a vulnerability scan."""
