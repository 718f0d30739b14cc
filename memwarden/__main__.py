"""`python -m memwarden` is the `memwarden` command."""

from memwarden.gateway.doors.cli import main

raise SystemExit(main())
