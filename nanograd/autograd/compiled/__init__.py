"""The engine, compiled from the very files that you read.

``sources.py`` lists them, each file in ``types/`` gives C types for the file of its name, and
``loader.py`` imports the results in place of the Python files. Only ``shortcuts.py`` has a twin
that is written by hand.
"""
