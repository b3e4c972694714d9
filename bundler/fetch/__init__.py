"""Carries out a plan: downloads it, confirms it from the files themselves, and writes the bundle."""
