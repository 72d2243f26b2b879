"""The `coresift` command."""

import gc
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from coresift.cli.options import parse
from coresift.support.silence import no_repeated_warnings
from coresift.support.standard_output import discard_the_rest
from coresift.support.wording import in_terms_of_options, say


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that no draft or temporary file is left behind."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield


def _command(name: str) -> ModuleType:
    """Imported late, so that --help does not wait for scikit-learn."""
    if (module := f"coresift.cli.{name}") in sys.modules or not gc.isenabled():
        return import_module(module)
    # The collector would walk the libraries' objects again and again, although they all stay.
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    # Last, so that module:Class finds the user's file but no file there replaces a library.
    sys.path.append(str(Path.cwd()))
    try:
        with _orderly_termination(), warnings.catch_warnings(), in_terms_of_options():
            if getattr(options, "quiet", False):
                warnings.simplefilter("ignore")
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            with no_repeated_warnings():
                return _command(options.job).run(options) or 0
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        discard_the_rest(sys.stdout)
        return 0
    except (ValueError, OSError, MemoryError, ImportError) as error:
        # Python's own MemoryError has no message.
        say(f"coresift: error: {str(error) or type(error).__name__}")
        return 2
    except KeyboardInterrupt:
        say("coresift: interrupted")
        return 130
