"""Learners beside the main one: nearest neighbours, min-max boxes and image features."""
