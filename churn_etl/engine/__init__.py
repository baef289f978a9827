"""Classic Spark, Spark Connect and Sail: sessions, files, kept frames, progress, failures."""
