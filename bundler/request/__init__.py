"""What the user asked for: flags, specs, requirement files and this host's settings."""
