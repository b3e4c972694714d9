"""Wraps, colours and times output for a terminal. Into a pipe it stays plain lines.

Read `screen` first. All output passes through it, and control characters in text from outside are replaced.
"""
