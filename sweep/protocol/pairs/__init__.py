"""Protocols that compare listed pairs of images."""
