"""Memories that several agents change together: convergent edits, and the blackboard."""
