"""Models and datasets from a Hugging Face hub, and checkpoints for torch.hub.

Read provider.py first. A model is pinned to a commit and has one copy of its weights. No weights are loaded here.
"""
