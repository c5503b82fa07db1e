"""Score files and embeddings from other programs, in and out."""
