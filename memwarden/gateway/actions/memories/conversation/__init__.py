"""The live turns of a conversation, on their way to a model and back."""
