"""What both jobs train with: the encoders in PyTorch, the trainer and export. Needs the `train` extra."""
