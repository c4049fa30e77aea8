cimport cython

from tubeplan.kernels.routes cimport RouteTable, TransferTable


cdef enum:
    MAX_TIME = 1 << 28
    BOARDING = 0
    ALIGHTING = 1


cdef struct Label:
    int stop
    int time
    int penalty
    int ride_count
    int parent  # a label, or ~index of the access leg
    int next_in_bag
    int walk_seconds  # of a boarding label
    int action  # of an alighting label, in a look-ahead: the first ride that led to it
    int trip  # this and the slots are those of an alighting label
    int boarding_slot
    int alighting_slot
    bint is_pruned


cdef struct Bag:
    int time  # this, `penalty` and `ride_count` are those of its earliest label
    int penalty
    int ride_count
    int first_label


cdef struct Mark:  # the boarding label of a stop in this pass
    int label
    int time
    int walk_seconds


cdef struct Egress:
    int index
    int seconds
    int penalty


cdef class RoundPruner:
    cdef int prune_round(self, int ride_count, int first, int end, bint is_last) except -1 nogil


@cython.final
cdef class RaptorSearch:
    cdef RouteTable table
    cdef TransferTable transfers
    cdef RaptorSearch opposite
    cdef Bag* bags
    cdef Label* labels
    cdef Egress* egress
    cdef Mark* marks
    cdef int* marked_stops
    cdef int* first_slot
    cdef int* marked_routes
    cdef object egress_legs
    cdef int label_count, label_capacity, phase_start, penalty_factor, max_penalty
    cdef public int cost_limit, slack
    cdef int clear(self) except -1
    cpdef int set_egress_legs(self, object legs) except -1
    cdef int run_rounds(self, int first, int max_rides, RoundPruner pruner) except -1
    cdef int add_access_legs(self, object legs, int time) except -1
    cdef inline bint is_dominated(self, int bag_index, int time, int penalty, int ride_count) noexcept nogil
    cdef int add_label(self, int side, int stop, int time, int penalty, int ride_count, int parent) except -2 nogil
    cdef int scan_routes(self, int first, int end) except -1 nogil
    cdef int scan_route(self, int route, int penalty, int ride_count) except -1 nogil
    cdef int reach_target(self, int first, int end) except -1 nogil
    cdef int relax_transfers(self, int first, int end) except -1 nogil
