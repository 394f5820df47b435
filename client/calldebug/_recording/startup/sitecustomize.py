"""`calldebug-bot run` puts this folder first on PYTHONPATH, so that Python runs this at its start.

It must load quickly, and in any version of Python.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_FOLDER))


class _ClientFinder:
    """Comes last, so that a client that the program has installed is found first."""

    @staticmethod
    def find_spec(name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name != "calldebug":
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [os.path.dirname(_PACKAGE)])


def _start():  # type: ignore[no-untyped-def]
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    if sys.version_info >= (3, 11):
        sys.meta_path.append(_ClientFinder)
        try:
            from calldebug._adapters.instrument import attach_all
        except ImportError:  # the installed client is older than the recorder
            pass
        else:
            attach_all()
    # The program's own sitecustomize takes this one's place. Python ignores the error if there is
    # none, as it does without us.
    ours = sys.modules.pop("sitecustomize")  # noqa: F841  (Python 2 would clear its globals)
    __import__("sitecustomize")


_start()  # type: ignore[no-untyped-call]
