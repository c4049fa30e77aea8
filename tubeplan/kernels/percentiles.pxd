cdef void select_rank(int* values, int count, int rank, int limit, int* results) noexcept nogil
cdef void compute_percentile(
    int* values, int count, double rank, double limit, double* results
) noexcept nogil
