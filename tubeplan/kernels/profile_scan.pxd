cimport cython

from tubeplan.kernels.connections cimport ConnectionTable
from tubeplan.kernels.lanes cimport LANE_COUNT


cdef struct LabelFormat:
    # See routing/labels.py.
    long long unreached
    int cost_bit
    int penalty_bit
    int penalty_unit
    int transfer_bit
    int departure_bit
    int margin_unit
    int horizon
    bint is_wide


cdef struct Leg:
    long long stop
    long long seconds
    long long weight  # what the leg adds to a label


cdef struct Samples:
    # The best journey in each lane. The traveller sets off `margin` after `departure`.
    int cost[LANE_COUNT]
    int penalty[LANE_COUNT]
    int transfer_count[LANE_COUNT]
    int departure[LANE_COUNT]
    int margin[LANE_COUNT]


@cython.final
cdef class ProfileScan:
    cdef ConnectionTable table
    cdef LabelFormat format
    cdef list arrays
    cdef long long arrival_weight, departure_weight
    cdef int max_transfers, level_count, start_count
    cdef bint has_min_seconds
    cdef void* rows
    cdef void* transfer_weights
    cdef void* seeds
    cdef int* deadlines
    cdef unsigned char* has_seed
    cdef void* entries
    cdef int* entry_departures
    cdef int* entry_indptr
    cdef int* first_entries
    cdef int* profile_ends
    cdef int* min_seconds
    cdef void* start_labels
    cdef void add_seed(self, Leg leg, int lane, int deadline) noexcept nogil
    cdef void run(self) noexcept nogil
    cdef int get_min_seconds(self, Leg* legs, int leg_count) noexcept nogil
    cdef void read_samples(self, Leg* legs, int leg_count, Samples* samples) noexcept nogil
