"""The `pyg-imts` command."""
