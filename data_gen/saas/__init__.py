"""A synthetic software business. docs/generator.md states the model."""
