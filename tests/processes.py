"""How tests start a second Python: there too, a warning is an error."""

import sys

PYTHON = [sys.executable, "-W", "error"]
