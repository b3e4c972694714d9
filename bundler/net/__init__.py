"""All that touches the network: the HTTP session, index pages, downloads, git checkouts and the cache.

Read client.py first: it puts the parts together for one run. Every request goes through session.py. The invariants:
- A `Link` holds hashes that somebody stated. Only `verified.verify` makes a `VerifiedFile`, by hashing the bytes.
- A credential goes only to the server that it was given for, and never into a message or a manifest.
- Every wait ends, and a long one is announced.
"""
