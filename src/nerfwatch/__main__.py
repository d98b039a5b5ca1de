from nerfwatch.cli import main

raise SystemExit(main())
