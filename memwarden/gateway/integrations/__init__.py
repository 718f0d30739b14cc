"""Adapters for agent frameworks: `mcp`, `langgraph`, `openai_agents` and `mem0`. They hold no rule of their own."""
