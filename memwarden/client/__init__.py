"""The Python clients, their requests and their typed results. They need only httpx."""
