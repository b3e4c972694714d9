"""The bundle format: the manifest, and how a bundle's folder or pack is written, opened and verified.

Read `manifest` first, then `bundle`. A bundle is untrusted input: its manifest is validated when it is read, and each
file is hashed whenever it is copied. Whatever a release wrote must open in every later release.
"""

NATIVE_FOLDER = "native"  # inside install.pyz: the wheels that must be unpacked before they can load
