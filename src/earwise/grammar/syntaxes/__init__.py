"""The syntaxes of commands files, each read into the same grammar."""
