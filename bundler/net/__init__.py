"""Everything that touches the network: one HTTP session, index pages, downloads and the cache."""
