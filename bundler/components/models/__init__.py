"""Models from a Hugging Face hub, and checkpoints for torch.hub."""
