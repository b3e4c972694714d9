"""Finds releases that agree, or says why none do. It knows nothing of torch."""
