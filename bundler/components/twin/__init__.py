"""The twin: a root that holds what a Linux target holds, and nothing of the host. Rehearsals and builds run in one.

Read twin.py first. contents.py decides what a twin holds, store.py gets that from conda-forge, and root.py has
bubblewrap run a command in it, with no root rights and no network.

- Nothing in a twin travels. It is no component, and lies here because it takes its packages as the programs do.
- Code in a twin can write only to the one folder that it is given. The cache is mounted read-only.
- A twin starts as the least that the target may be, and grows when a failure shows that the target has more. So it
  never refuses what the target would run, and it tells which of the target's own programs a job uses.
"""
