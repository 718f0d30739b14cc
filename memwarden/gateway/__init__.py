"""The pipeline that joins the five lower packages, and the doors in front of it."""
