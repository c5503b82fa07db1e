"""From a user's files to a table of images and their pixels."""
