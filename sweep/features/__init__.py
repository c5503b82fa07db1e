"""Steps that run on each image alone, before a method."""
