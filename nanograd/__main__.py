"""``python -m nanograd`` is the same as the ``nanograd`` command."""

import sys

from nanograd.app.cli import main

if __name__ == "__main__":
    sys.exit(main())
