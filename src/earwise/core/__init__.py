"""What every package uses: errors, settings, labels, the cache and downloads."""
