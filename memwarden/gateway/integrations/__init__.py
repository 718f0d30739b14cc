"""Adapters for agent frameworks: `mcp`, `langgraph`, `openai_agents` and `mem0`.

They only translate, and hold no rule of their own.
"""
