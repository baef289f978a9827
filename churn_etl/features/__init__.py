"""Features and labels at cutoffs."""
