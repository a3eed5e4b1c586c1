"""Images as cases: a pretrained backbone's features, and a classifier on them that can be saved."""
