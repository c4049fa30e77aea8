cimport cython


cdef struct HeapEntry:
    double key
    int node


@cython.final
cdef class Heap:
    cdef HeapEntry* entries
    cdef int size, capacity
    cdef int push(self, double key, int node) except -1 nogil
    cdef HeapEntry pop(self) noexcept nogil


cdef enum:
    BUCKET_COUNT = 4096


cdef struct QueueEntry:
    double key
    int node
    int next_entry


@cython.final
cdef class BucketQueue:
    cdef QueueEntry* entries
    cdef int first_entry[4096]
    cdef int size, capacity, free_entry
    cdef long long bucket
    cdef double scale
    cdef inline int push(self, double key, int node) except -1 nogil
    cdef inline QueueEntry pop(self) noexcept nogil


cdef class Relaxation:
    cdef double extend(self, double distance, double weight) noexcept nogil


cdef class Graph:
    cdef readonly int node_count, layered_node_count
    cdef double bucket_width
    cdef readonly object indptr, heads, weights
