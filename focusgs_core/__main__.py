from focusgs_core.cli.main import main

raise SystemExit(main())
