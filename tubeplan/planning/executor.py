"""Divide the pairs of a matrix among the workers of a `concurrent.futures.Executor`."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from tubeplan.errors import BadInput
from tubeplan.planning.direct_walks import Ends
from tubeplan.planning.options import Options, check_type
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.planning.travel_times import fix_time, get_window
from tubeplan.progress import ProgressCallback

# Each task lists the connections again, which takes as long as about 100 searches.
MIN_TASK_PLACES, MIN_TASK_COUNT, MAX_TASK_COUNT = 256, 4, 128

type Task[T] = Callable[..., T]  # takes `ResolvedOptions`, `Ends` and optionally `progress`


class Block[T](NamedTuple):
    origins: slice
    destinations: slice
    result: T


class _LazyPlanner:
    """Pickles so that the planner is opened inside a task, where an error reaches the caller."""

    def __init__(self, planner: Any) -> None:
        self._planner = planner

    def __call__(self) -> Any:
        return self._planner

    def __reduce__(self) -> tuple[Any, ...]:
        function, arguments = self._planner.__reduce__()
        return partial, (function, *arguments)


class BlockRunner:
    """Runs a task on blocks of pairs: in `executor`, or as one block here if that is None."""

    def __init__(
        self, planner: Any, options: Options, executor: Executor | None, progress: ProgressCallback
    ) -> None:
        expected = "a concurrent.futures.Executor, such as Dask's client.get_executor()"
        check_type("executor", executor, (Executor, type(None)), expected)
        if executor is not None and options.get("live"):
            raise BadInput("live cannot be used with executor: each worker would get other data.")
        self.options: ResolvedOptions = planner._resolver.resolve(options)
        self._planner, self._fixed_options = planner, fix_time(options, self.options)
        self._executor, self._progress = executor, progress

    def iterate_blocks[T](
        self, ends: Ends, create_task: Callable[[slice], Task[T]]
    ) -> Iterator[Block[T]]:
        """Yield blocks that cover `ends`, in any order. `create_task` takes their destinations."""
        if self._executor is None:
            whole = slice(None)
            yield Block(
                whole, whole, create_task(whole)(self.options, ends, progress=self._progress)
            )
            return
        pending: dict[Future[T], tuple[slice, slice]] = {}
        try:
            for rows, columns in self._split_pairs(ends):
                task, block_ends = create_task(columns), (ends[0][rows], ends[1][columns])
                future = self._executor.submit(
                    _run_task, task, _LazyPlanner(self._planner), self._fixed_options, block_ends
                )
                pending[future] = rows, columns
            task_count = len(pending)
            for future in as_completed(pending):
                yield Block(*pending.pop(future), future.result())
                self._progress("Tasks", task_count - len(pending), task_count)
        finally:
            for future in pending:
                future.cancel()

    def _split_pairs(self, ends: Ends) -> Iterator[tuple[slice, slice]]:
        """Divide the origins, unless that would repeat the same searches in many tasks."""
        window, counts = get_window(self.options), [len(side) for side in ends]
        # One search serves a destination at every start, or an origin at one. Or the reverse.
        costs = [count * window.size for count in counts]
        costs[not window.arrive_by] = counts[not window.arrive_by]
        axis = int(MIN_TASK_PLACES <= costs[1] < costs[0] and counts[1] > 1)
        task_count = max(MIN_TASK_COUNT, min(costs[axis] // MIN_TASK_PLACES, MAX_TASK_COUNT))
        bounds = sorted({counts[axis] * task // task_count for task in range(task_count + 1)})
        for first, last in pairwise(bounds):
            part, whole = slice(first, last), slice(None)
            yield (whole, part) if axis else (part, whole)


def _run_task[T](task: Task[T], get_planner: Callable[[], Any], options: Options, ends: Ends) -> T:
    return task(get_planner()._resolver.resolve(options), ends)
