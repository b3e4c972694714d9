"""A small real world that can misbehave: tiny wheels and archives on loopback servers."""
