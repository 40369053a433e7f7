"""The cache, atomic writes and the saved-model format."""
