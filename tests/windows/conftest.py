import sys

# `make windows` runs these under wine.
collect_ignore_glob = [] if sys.platform == "win32" else ["test_live_*.py"]
