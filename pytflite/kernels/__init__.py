"""One folder for each family of operators. Importing this package lists them in the registry."""

import pkgutil

from pytflite.runtime.registry import REGISTRY

# The registry imports these in order, and only until it finds the operator that it needs.
_COMMONEST = ("conv", "fully_connected", "binary", "reshape", "pool", "softmax", "quantize")
_FAMILIES = (
    *("movement", "elementwise", "reduction", "linear", "indexing"),
    *("stateful", "recurrent", "detection", "signal", "stablehlo"),
)
_MODULES = [
    module.name
    for family in _FAMILIES
    for module in pkgutil.iter_modules([f"{__path__[0]}/{family}"], f"{__name__}.{family}.")
]

REGISTRY.modules += sorted(_MODULES, key=lambda name: name.rpartition(".")[2] not in _COMMONEST)
