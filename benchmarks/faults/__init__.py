"""Break the gateway on purpose.

Each module is a long run, and tests/faults runs the same code briefly.
"""
