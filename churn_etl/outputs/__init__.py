"""Each output: its name, its group, what it needs and how it is built."""
