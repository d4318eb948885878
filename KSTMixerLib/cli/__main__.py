"""The entry point `python -m KSTMixerLib.cli`, which the panel uses for its jobs."""

import sys

from KSTMixerLib.cli.main import main

sys.exit(main())
