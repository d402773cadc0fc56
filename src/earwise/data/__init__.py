"""What models learn from and are scored on: tables, corpora and synthetic speech."""
