"""What every action stands on: the opened parts, the decision and audit of one access, and sealed storage."""
