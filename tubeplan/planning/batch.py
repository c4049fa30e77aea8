"""Many journeys, planned in blocks on several threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from typing import Any

from tubeplan.errors import TubeplanError
from tubeplan.journeys.result import Failure, Result
from tubeplan.places.tables.pairs import Pair
from tubeplan.planning.options import Options

BLOCK_ROWS, MAX_THREADS = 128, 4
Plan = Callable[[Sequence[tuple[Any, Any, Options]]], list[Result | TubeplanError]]


def plan_batch(
    plan: Plan, pairs: Iterable[Pair], options: Options, jobs: int | None
) -> Iterator[Result | Failure]:
    """Yield an answer for each of `pairs`, in order. A pair's own time overrides `options`."""

    def get_options(pair: Pair) -> Any:
        return {**options, "at": None, "arrive_by": None, **pair.times} if pair.times else options

    def plan_block(block: Sequence[Pair]) -> list[Result | Failure]:
        rows = [
            (pair.origin, pair.destination, get_options(pair)) for pair in block if not pair.error
        ]
        planned = iter(plan(rows))
        return [
            answer
            if isinstance(answer := pair.error or next(planned), Result)
            else Failure(str(pair.origin), str(pair.destination), str(answer))
            for pair in block
        ]

    blocks = batched(pairs, BLOCK_ROWS, strict=False)
    first_block = next(blocks, ())
    yield from plan_block(first_block)  # alone, so that the threads find the caches filled
    if not jobs and any(pair.times for pair in first_block):
        # These rows replace cache entries, whose freed memory another thread's heap cannot reuse.
        yield from chain.from_iterable(map(plan_block, blocks))
        return
    thread_count = jobs or min(os.process_cpu_count() or 1, MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as pool:
        for answers in pool.map(plan_block, blocks, buffersize=2 * thread_count):
            yield from answers
