"""Let ``python -m banditattack`` run the command."""

from banditattack.audit.cli import main

if __name__ == "__main__":
    main()
