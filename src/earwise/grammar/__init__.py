"""What a commands file means, whichever syntax it was written in."""
