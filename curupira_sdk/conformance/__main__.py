import sys

from .._tools.cli import main

sys.exit(main(["conformance", *sys.argv[1:]]))
