cimport cython

from tubeplan.kernels.graph cimport Relaxation


cdef enum:
    UNREACHABLE_COST = 30000  # minutes


cdef class Encoder(Relaxation):
    cdef tuple arrays
    cdef double* hidden
    cdef double* output
    cdef int width
    cdef double minutes_per_weight
    @cython.final
    cdef double compute_message(self, double value, double minutes) noexcept nogil
    cdef double extend(self, double distance, double weight) noexcept nogil
