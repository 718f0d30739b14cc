"""The ways in. A door only translates, and calls the pipeline."""
