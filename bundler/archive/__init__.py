"""Lists and unpacks zips and wheels, which are untrusted input.

Read `members` first, then `unpacker`. An unsafe path or size is refused from the zip's directory, before anything is
written, and no member or link ever leads outside the destination.
"""
