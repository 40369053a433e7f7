"""One reader for each layout of corpus, and the parsers that they share."""
