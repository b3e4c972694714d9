"""Turns a request into a plan, with one module for each kind. Nothing large is downloaded here."""
