"""Decoding: from a file of any common format to samples."""
