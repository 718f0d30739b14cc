"""What upkeep decides. Nothing here does I/O, and nothing here sees a detected value."""
