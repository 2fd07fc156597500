"""Times work on the GPU with events."""

from collections.abc import Callable
from statistics import median

from xgpu.runtime.driver import call, event, graph, new_stream

_BATCHES = 5
_BATCH_SECONDS = 0.02
_MOST_LAUNCHES = 200


def seconds_per_launch(launch: Callable[[int], object]) -> float:
    """The median of a few batches, with warm caches. `launch` queues work on the stream it gets.

    A batch is replayed as a graph, since Python takes longer to launch a small kernel than the
    GPU takes to run it.
    """
    with new_stream() as stream, event(timed=True) as start, event(timed=True) as stop:

        def replay(batch: object) -> float:
            call("cuEventRecord", start, stream)
            call("cuGraphLaunch", batch, stream)
            call("cuEventRecord", stop, stream)
            call("cuEventSynchronize", stop)
            return call("cuEventElapsedTime", start, stop) / 1000

        def seconds(count: int, batches: int) -> float:
            with graph(stream, lambda: [launch(stream) for _ in range(count)]) as batch:
                replay(batch)
                return median(replay(batch) for _ in range(batches)) / count

        estimate = max(seconds(1, 1), _BATCH_SECONDS / _MOST_LAUNCHES)
        return seconds(max(int(_BATCH_SECONDS / estimate), 1), _BATCHES)
