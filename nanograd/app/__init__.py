"""The ``nanograd`` command: one module for each of its subcommands."""
