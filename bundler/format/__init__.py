"""What a bundle is: its manifest, and how a folder, a zip or volumes are written, read and verified."""

NATIVE_FOLDER = "native"  # inside install.pyz: the wheels that must be unpacked before they can load
