"""The flags of `bundle fetch`, by topic. Each is a field of the request."""
