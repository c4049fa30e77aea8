"""Shortest paths and connected components of a graph in compressed sparse row (CSR) form."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdlib import free
from cython.cimports.tubeplan.kernels.buffers import as_float64, as_int32, resize
from cython.cimports.tubeplan.kernels.graph import BUCKET_COUNT, HeapEntry, QueueEntry


class Heap:
    """A binary min-heap of nodes."""

    def __dealloc__(self) -> None:
        free(self.entries)

    def push(self, key: cython.double, node: cython.int) -> cython.int:
        if self.size == self.capacity:
            self.capacity = 2 * self.capacity + 1024
            memory = resize(self.entries, self.capacity * cython.sizeof(HeapEntry))
            self.entries = cython.cast(cython.pointer[HeapEntry], memory)
        entries, index = self.entries, self.size
        self.size += 1
        while index and entries[(index - 1) >> 1].key > key:
            entries[index] = entries[(index - 1) >> 1]
            index = (index - 1) >> 1
        entries[index] = HeapEntry(key, node)
        return 0

    def pop(self) -> HeapEntry:
        self.size -= 1
        entries, size = self.entries, self.size
        least, last = entries[0], entries[size]
        index: cython.int = 0
        child: cython.int = 1
        while child < size:
            child += entries[child + 1].key < entries[child].key  # entries[size] is `last`
            if entries[child].key >= last.key:
                break
            entries[index] = entries[child]
            index, child = child, 2 * child + 1
        entries[index] = last
        return least


class BucketQueue:
    """Dial's queue: it pops nodes in order of `key // width`, and in any order within a bucket."""

    def __init__(self, width: cython.double) -> None:
        self.scale, self.free_entry = 1 / width, -1
        for bucket in range(BUCKET_COUNT):
            self.first_entry[bucket] = -1

    def __dealloc__(self) -> None:
        free(self.entries)

    def push(self, key: cython.double, node: cython.int) -> cython.int:
        index = self.free_entry
        if index >= 0:
            self.free_entry = self.entries[index].next_entry
        else:
            if self.size == self.capacity:
                self.capacity = 2 * self.capacity + 1024
                memory = resize(self.entries, self.capacity * cython.sizeof(QueueEntry))
                self.entries = cython.cast(cython.pointer[QueueEntry], memory)
            index = self.size
        bucket: cython.longlong = cython.cast(cython.longlong, key * self.scale)
        bucket = max(bucket, self.bucket) % BUCKET_COUNT
        self.entries[index] = QueueEntry(key, node, self.first_entry[bucket])
        self.first_entry[bucket] = index
        self.size += 1
        return 0

    def pop(self) -> QueueEntry:
        """The buckets form a ring, so a key a whole turn ahead may come early."""
        while self.first_entry[self.bucket % BUCKET_COUNT] < 0:
            self.bucket += 1
        index = self.first_entry[self.bucket % BUCKET_COUNT]
        entry = self.entries[index]
        self.first_entry[self.bucket % BUCKET_COUNT] = entry.next_entry
        self.entries[index].next_entry, self.free_entry = self.free_entry, index
        self.size -= 1
        return entry


class Relaxation:
    """How an edge extends a path. The result must not be less than `distance`."""

    def extend(self, distance: cython.double, weight: cython.double) -> cython.double:
        return distance + weight


class Graph:
    """A directed graph. The edges of node n are `indptr[n]` to `indptr[n + 1]`, in the given order.

    In a layered search, an edge into a node below `layered_node_count` leads to the next layer.
    """

    def __init__(
        self, node_count: int, tails: Any, heads: Any, weights: Any, layered_node_count: int = 0
    ) -> None:
        self.node_count, self.layered_node_count = node_count, layered_node_count
        self.indptr, order = group_by_key(tails, node_count)
        self.heads = np.asarray(heads, np.int32).take(order)
        self.weights = np.asarray(weights, np.float64).take(order)
        self.bucket_width = self.weights.mean() / 8 if len(order) else 1

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.heads.nbytes + self.weights.nbytes

    def run_dijkstra(
        self,
        sources: Any,
        source_weights: Any,
        limit: cython.double = INFINITY,
        layer_count: cython.int = 1,
        relaxation: Relaxation | None = None,
    ) -> tuple[Any, Any]:
        """Return each node's distance from `sources`, infinite past `limit`, and its predecessor.

        With `layer_count` above 1, node n of layer k has the index `k * node_count + n`.
        """
        rule: Relaxation = relaxation or Relaxation()
        # A node that is popped out of order is pushed again when it improves, so this is exact.
        queue: BucketQueue = BucketQueue(max(rule.extend(0, self.bucket_width), 1e-3))
        node_count = self.node_count
        distance_array = np.full(node_count * layer_count, np.inf)
        predecessor_array = np.full(node_count * layer_count, -1, np.int32)
        distance, predecessor = as_float64(distance_array), as_int32(predecessor_array)
        indptr, heads = as_int32(self.indptr), as_int32(self.heads)
        weights = as_float64(self.weights)
        layered_node_count = self.layered_node_count if layer_count > 1 else 0
        head: cython.int
        candidate: cython.double
        for head, candidate in zip(sources, source_weights, strict=True):
            if candidate < distance[head] and candidate <= limit:
                distance[head] = candidate
                queue.push(candidate, head)
        with cython.nogil:
            while queue.size:
                entry = queue.pop()
                if entry.key > distance[entry.node]:
                    continue
                node = entry.node % node_count if layered_node_count else entry.node
                for edge in range(indptr[node], indptr[node + 1]):
                    head = entry.node - node + heads[edge]
                    if heads[edge] < layered_node_count:
                        head += node_count
                        if head >= node_count * layer_count:
                            continue
                    if distance[head] <= entry.key:
                        continue
                    candidate = rule.extend(entry.key, weights[edge])
                    if candidate < distance[head] and candidate <= limit:
                        distance[head], predecessor[head] = candidate, entry.node
                        queue.push(candidate, head)
        return distance_array, predecessor_array


def group_by_key(keys: Any, key_count: cython.int) -> tuple[Any, Any]:
    """Return the CSR `indptr` of `keys` and their stable sort order, by counting sort."""
    key_array = np.ascontiguousarray(keys, np.int32)
    if len(key_array) and not 0 <= key_array.min() <= key_array.max() < key_count:
        raise IndexError(f"keys must be from 0 to {key_count - 1}.")
    item_count: cython.int = len(key_array)
    indptr_array, order_array = np.zeros(key_count + 2, np.int32), np.empty(item_count, np.int32)
    key, indptr, order = as_int32(key_array), as_int32(indptr_array), as_int32(order_array)
    with cython.nogil:
        for item in range(item_count):
            indptr[key[item] + 2] += 1
        for row in range(key_count):
            indptr[row + 2] += indptr[row + 1]
        for item in range(item_count):
            order[indptr[key[item] + 1]] = item
            indptr[key[item] + 1] += 1
    return indptr_array[:-1], order_array


def run_floyd_warshall(distance_matrix: Any) -> None:
    """Replace the edge weights of a square matrix with shortest distances, in place."""
    size: cython.Py_ssize_t = len(distance_matrix)
    distance = as_float64(distance_matrix)
    with cython.nogil:
        for middle in range(size):
            from_middle = distance + middle * size
            for start in range(size):
                row = distance + start * size
                to_middle = row[middle]
                if to_middle < INFINITY and start != middle:
                    for end in range(size):
                        row[end] = min(row[end], to_middle + from_middle[end])


def label_components(node_count: cython.int, tails: Any, heads: Any) -> Any:
    """Return each node's undirected component. They are numbered in order of their least node."""
    tail_array, head_array = (np.ascontiguousarray(each, np.int32) for each in (tails, heads))
    parent_array = np.arange(node_count, dtype=np.int32)
    parent, tail, head = as_int32(parent_array), as_int32(tail_array), as_int32(head_array)
    edge_count: cython.Py_ssize_t = len(tail_array)
    component_count: cython.int = 0
    with cython.nogil:
        for edge in range(edge_count):
            first, second = _find_root(parent, tail[edge]), _find_root(parent, head[edge])
            parent[max(first, second)] = min(first, second)
        for node in range(node_count):  # a parent precedes its children, so is already relabelled
            is_root: cython.bint = parent[node] == node
            parent[node] = component_count if is_root else parent[parent[node]]
            component_count += is_root
    return parent_array


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_root(parent: cython.p_int, node: cython.int) -> cython.int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
