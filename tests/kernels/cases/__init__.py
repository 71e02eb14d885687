import importlib
import pkgutil


def collect(table):
    """That table from every module here, by test id: `pytest -k movement.split.` runs one."""
    return {
        f"{module.name.removeprefix(f'{__name__}.')}.{position}-{item.name}": item
        for module in pkgutil.walk_packages(__path__, f"{__name__}.")
        for position, item in enumerate(getattr(importlib.import_module(module.name), table, []))
    }
