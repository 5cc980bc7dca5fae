"""nuscenes-devkit, without the plotting libraries that it imports but does not need for tables."""

import sys
from importlib import import_module
from unittest.mock import MagicMock

_UNUSED = (
    "matplotlib matplotlib.pyplot matplotlib.axes matplotlib.patches matplotlib.backends.backend_agg"
    " sklearn sklearn.metrics"
)


def import_devkit(module):
    stand_ins = {name: MagicMock() for name in _UNUSED.split() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        return import_module(module)
    finally:
        for name in stand_ins:
            del sys.modules[name]
