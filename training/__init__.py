"""Rebuilds the layers of the detection model. See README.md in this folder."""
