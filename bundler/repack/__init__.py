"""Makes the wheel of a pure sdist without running any of its code.

Read `wheel.py` first: `repack` takes an open sdist, and writes a wheel or raises `DeclinedError` with the reason.

- Whatever the sdist's files do not settle is declined. Nothing is guessed.
- The wheel's bytes depend on the sdist's bytes alone: not on the host, its Python, its zlib or the time. Locks hold
  their hash, so a change that alters the wheel of an sdist that was already accepted breaks `--locked`.
- An sdist is untrusted. None of its names becomes a path on this host, and time and memory are bounded.
"""

# Caches keep the outcome for each sdist under this number. Raise it with any change to what is accepted or declined.
REVISION = 3
