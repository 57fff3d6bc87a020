"""`python -m lookout` is the `lookout` command."""

from lookout.app.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
