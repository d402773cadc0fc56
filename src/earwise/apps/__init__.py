"""The programs around the library: the command line, the server, batches, reports and the papers' tables."""
