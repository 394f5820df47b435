from calldebug._cli import main

raise SystemExit(main())
