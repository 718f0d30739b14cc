"""What each kind of memory does beyond being stored: working, semantic and procedural."""
