"""Speed and memory measurements. ``python -m benchmarks --help`` is the place to start."""
