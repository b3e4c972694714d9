"""The connected side of each component: the sorts of thing that travel in a bundle."""
