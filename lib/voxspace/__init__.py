"""Subspaces of speech: the algorithms behind the voxspace notebooks."""
