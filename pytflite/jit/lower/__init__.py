"""Nodes to operations and elementwise steps, from what each kernel's Prepare derived.

Each module registers its functions with `dispatch.lower`, so all of them are imported here.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
