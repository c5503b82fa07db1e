"""The experiment file: its schema, how it is read, and the one that `sweep init` writes."""
