"""Python environments: interpreters, venvs and their activation, installed distributions, and the check of torch.

Read interpreter.py first. Nothing here reads a bundle or a receipt. check_script.py and model_defaults.py run inside
the user's environment, so they import nothing of bundler's.
"""
