"""A recorded run as something to experiment on: its parts, edits to them, and trials on a copy."""
