"""Remove PCR chimeras from amplicon reads."""

import lazy_loader

__version__ = "0.6.0"  # it changes whenever results do
# The names in __init__.pyi load on first use, so that `--help` needs no Numba and `predict` no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
