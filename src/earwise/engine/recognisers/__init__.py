"""Pretrained speech recognisers, all behind one interface: the probability of each next token."""
