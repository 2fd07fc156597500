"""Shows on a terminal that a long command is at work."""

import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from threading import Timer
from typing import Any

_SECONDS_BEFORE_PROGRESS = 1.0


@contextmanager
def progress_bar(description: str) -> Generator[Callable[..., None] | None]:
    """A bar on standard error that appears after a while, and None if that is no terminal.

    What it yields takes a new `description`, or what is `completed` of a `total`.
    """
    if not sys.stderr.isatty():
        yield None
        return
    fields: dict[str, Any] = {"description": description, "total": None}
    with ExitStack() as stack:
        timer = Timer(_SECONDS_BEFORE_PROGRESS, _show, [fields, stack])
        timer.start()
        try:
            yield fields.update
        finally:
            timer.cancel()
            timer.join()


def _show(fields: dict[str, Any], stack: ExitStack) -> None:
    # A short run is spared the time that these take to import.
    from rich.console import Console
    from rich.live import Live
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    bar = Progress(*Progress.get_default_columns()[:-1], TimeElapsedColumn(), console=console)
    task = bar.add_task(**fields)

    def updated() -> Progress:
        bar.update(task, **fields)
        return bar

    live = Live(get_renderable=updated, console=console, transient=True, redirect_stdout=False)
    stack.enter_context(live).refresh()
