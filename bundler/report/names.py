"""The file names of the papers."""

PAGE = "review.html"
SBOM = "sbom.cdx.json"
LICENCES = "licences.txt"
COVERS = "covers.sha256"  # the hashes of the bundle's or pack's own files that these papers describe
SUMS = "papers.sha256"
SIGNATURE = "papers.sha256.sig"
