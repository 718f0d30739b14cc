"""What every action stands on: one access, with its decision, its changes and its audit entry."""
