"""Audio made from text and from nothing: voices, noise, rooms and microphones."""
