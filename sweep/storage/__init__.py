"""The results folder: its Parquet blocks and records, and queries over them."""
