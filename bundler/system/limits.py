"""Bounds on untrusted input, far above what real torch bundles need. docs/promises.md lists them."""

MANIFEST_BYTES = 32 * 2**20
INDEX_PAGE_BYTES = 64 * 2**20
TEXT_FILE_BYTES = 16 * 2**20
PYTHON_SOURCE_BYTES = 2 * 2**20  # a larger module is not parsed, and is taken as sound
REQUIREMENT_NESTING = 32
ARCHIVE_MEMBERS = 250_000
ARCHIVE_DIRECTORY_BYTES = 48 * 2**20
UNPACKED_BYTES = 128 * 2**30
PROJECT_FILES = 200_000  # of the user's own project, less what its ignore files name
PROJECT_BYTES = 20 * 10**9
VOLUMES = 999
