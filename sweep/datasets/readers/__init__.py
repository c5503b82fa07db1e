"""The sources of images and of eye positions, one to a file."""
