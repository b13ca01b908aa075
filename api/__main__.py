import sys

# `python -m` puts the working folder first on the path. Its files are the project's, not ours.
if not sys.flags.safe_path:
    del sys.path[0]

from expc.commands.cli import main

main()
