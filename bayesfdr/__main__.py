"""``python -m bayesfdr``, the same as the command."""

from bayesfdr.cli import main

if __name__ == "__main__":
    main()
