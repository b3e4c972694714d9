"""Keeps track of what was asked of a destination, so that updates remove what they drop and never undo each other.

Read plan.py first, which the driver calls. survey.py finds what is really there. merge.py joins a bundle's request to
those that the receipt keeps (record.py), and update.py chooses, for each package, between the one that is there and an
update's. needs.py follows a request through a set of packages. description.py is `probe --venv`.

Invariants: nothing is resolved. After an update every requirement of every request holds, or it is refused. A package
is removed only if no request, and nothing that stays, needs it. Only plan.py, survey.py and description.py read
the disk.
"""
