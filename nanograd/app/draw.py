"""Open a page on which to train LeNet, draw a digit and have it read."""

import argparse
import sys
import threading
import webbrowser

from nanograd.app import options

DEFAULT_PORT = 8028


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--port",
        type=options.integer(0, 65535),
        default=DEFAULT_PORT,
        metavar="N",
        help=f"default: {DEFAULT_PORT}; if it is taken, or 0, a free one is used",
    )
    add("--checkpoint", metavar="FILE", help="skip training: use the weights that train saved")
    add("--no-browser", action="store_true", help="only print the page's address")
    options.add_training_options(parser)


def run(args: argparse.Namespace) -> None:
    # Imported here so that the other commands do not wait for the HTTP library.
    from nanograd.app.reader import DigitReader
    from nanograd.app.server import Server

    reader = DigitReader(args)
    try:
        server = Server(reader, args.port)
    except OSError as error:
        server = Server(reader, 0)
        print(f"Port {args.port} is not available ({error.strerror}), so using another.")
    with server:
        try:
            print(f"Draw a digit at {server.url} (Ctrl-C stops the server)")
            if sys.stdout.isatty() and not args.no_browser:
                # A browser that runs in the foreground would otherwise wait for us for ever.
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        except KeyboardInterrupt:
            print("\nStopped.")
        finally:
            reader.stop()
