"""The vocabulary: kinds of event, genome codecs, the buffer and the digest. No I/O."""
