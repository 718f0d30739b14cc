"""Context in one call: choose what goes into a prompt, and lay it out."""
