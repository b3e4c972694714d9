"""What a bundle is: its manifest, and how a folder, a zip or volumes are written, read and verified."""
