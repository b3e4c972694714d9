"""Chooses the backend, the index that its torch comes from, and the limits on the packages beside that torch.

Read choose.py first, then torch_source.py; solver_rules.py hands the result to the solver. What is known of particular
releases comes from the catalog. A backend that the user named is never replaced by another.
"""
