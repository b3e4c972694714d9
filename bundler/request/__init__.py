"""Turns what the user asked for into values that planning can use: requirements, sources of packages, and targets.

Read model.py first: it declares every option. reading.py gathers the requirements into `Inputs`, with a reader from
readers/ for each file; sources.py settles the indexes; targets.py builds the targets. Flags overrule a file, and a file
overrules this host's settings. A setting that is overruled gets a note.
"""
