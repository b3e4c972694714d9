"""Python environments: interpreters, venvs and their activation, installed distributions, and the check of torch.

Read interpreter.py first. Nothing here reads a bundle or a receipt. check_script.py and notebook_script.py run inside
the user's environment, so they import nothing of bundler's.
"""
