"""Acting on the import of a module, without being the one that imports it."""

import sys

_wrappers = {}


def around_import(name, wrapper):
    """`wrapper(execute, module)` must call `execute(module)`. It is not told of submodules."""
    _wrappers[name] = wrapper
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def after_import(name, change):
    before = _wrappers.get(name, lambda execute, module: execute(module))

    def execute_and_change(execute, module):
        before(execute, module)
        change(module)

    if name in sys.modules:
        change(sys.modules[name])
    around_import(name, execute_and_change)


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in _wrappers:
            return None
        others = (finder for finder in sys.meta_path if finder is not _Finder)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader:
    def __init__(self, loader):
        self._loader = loader

    def __getattr__(self, name):
        return getattr(self._loader, name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self._loader
        _wrappers[module.__name__](self._loader.exec_module, module)
