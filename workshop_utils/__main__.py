import sys

from workshop_utils.cli import main

sys.exit(main())
