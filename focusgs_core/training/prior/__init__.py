"""Training the built-in depth prior from single pictures with depth."""
