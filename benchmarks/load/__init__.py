"""What one user's heavy use does to everyone else, in this checkout and in release 0.1.0."""
