"""The command line."""

import argparse
import os
import signal
import sys

from .server import Server


def main() -> None:
    parser = argparse.ArgumentParser(prog="serve", description="A strict stand-in for Redshift.")
    parser.add_argument("--port", type=int, required=True, help="port to listen on, at 127.0.0.1")
    parser.add_argument("--backend", required=True, help="URL of a PostgreSQL 15+ superuser")
    parser.add_argument("--serverless", action="store_true", help="refuse STL and STV tables")
    parser.add_argument("--log", help="append each statement to this file as a JSON string")
    parser.add_argument("--password", help="demand this password of every user")
    parser.add_argument("--region", default=os.environ.get("AWS_REGION", "us-east-1"),
                        help="the warehouse's region")
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    Server(parser.parse_args()).serve_forever()


main()
