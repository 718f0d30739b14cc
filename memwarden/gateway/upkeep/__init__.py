"""Jobs that keep memory small and true: compression, decay, duplicates, consolidation."""
