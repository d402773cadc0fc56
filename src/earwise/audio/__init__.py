"""Decoding, voice activity and features: the steps that training and the runtime share."""
