import sys

from loopx_core.cli import main

sys.exit(main())
