"""What several checks ask of a run: its activations, updates, evaluations and dependences."""
