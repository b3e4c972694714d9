"""What is known about torch releases, loaded from manifests/. It is a hint; the wheel is the truth."""
