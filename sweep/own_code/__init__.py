"""Users' own transformers: loading them, carrying them, and telling when they change."""
