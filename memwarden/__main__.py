"""`python -m memwarden` is the `memwarden` command."""

from memwarden.gateway.cli import main

raise SystemExit(main())
