"""What a bundle offers to people and tools other than its installer: an SBOM, a review page, a package index."""
