"""Carries out `bundle fetch`: plan, download, check, mend, write. Read driver.py first.

What happens to one wheel, and in which module:

    opening     The request's files and this host's settings are read, and the network is opened.
    planning    The wheels' provider chooses a release. The wheel is now a `Package`, with a `Link` to its file.
    assemble    It gets its path in the bundle, as a `PlannedFile` of the draft manifest.
    downloads   Its bytes are fetched or taken from the cache, hashed, and copied to the output's staging folder. For a
                pack they stay in the cache until the zip is written. It is now a `DownloadedFile`.
    confirm     Its provider compares the file with what the index said, and the draft becomes the manifest.
    (checks)    bundler.checks and bundler.rehearsal look for what would fail on the target.
    mender      If a check fails, adjustments are searched for (mending.py), and the new plan is downloaded in its turn.
    output      The manifest, install.pyz and the checksum list are added, and the bundle gets its name.

A dry run skips downloads, confirm and output. It makes the checks that can read by range, and mends what they find.

Invariants: these steps never ask which component a file belongs to, or which check failed. Only the modules for updates
(base, inheritance, inherited_options and request_record) go by a package's role. No unverified byte reaches the output.
The output appears whole or not at all. The same settled request, target and indexes give the same plan on any host.
"""
