cimport cython

from tubeplan.kernels.routes cimport RouteTable


cdef enum:
    SCENARIO_COUNT = 256
    KNOT_COUNT = 13
    # The columns of `samples` that one ride uses: one for each of several trips, and two more.
    TRIP_COLUMNS = 14
    RUNNING_COLUMN = 14
    PHASE_COLUMN = 15
    RIDE_COLUMNS = 16
    RIDE_BLOCKS = 6  # later rides reuse the columns of earlier ones


cdef struct Distribution:  # the layout of a row of floats
    float arrival[KNOT_COUNT]
    float departure[KNOT_COUNT]
    float cancellation_score  # the normal score under which the trip is cancelled
    float correlation_seconds
    float running_excess
    float max_random_headway


cdef struct RideTrip:
    int departure
    int arrival
    int trip
    int boarding_slot
    int alighting_slot
    bint is_inferred
    Distribution* distribution


@cython.final
cdef class Ride:
    cdef RideTrip* trips
    cdef RouteTable table
    cdef object distributions
    cdef readonly int trip_count
    cdef readonly bint needs_prediction
    cdef int capacity, min_ride_seconds
    cdef int add_trip(self, RideTrip trip) except -1
    cdef int check_index(self, int index) except -1
    cdef (int, int) find_neighbour_range(self, int index) noexcept
    cdef float compute_mean_wait(self, int index) noexcept
    cpdef float get_phase_range(self, int index) except -1
    cpdef int find_first_trip(self, int time) noexcept


@cython.final
cdef class Simulator:
    cdef object arrays
    cdef int* call_line
    cdef int* line_profile
    cdef unsigned char* trip_kind
    cdef Distribution* profiles
    cdef int first_predicted_trip
    cdef float samples[RIDE_BLOCKS * RIDE_COLUMNS * SCENARIO_COUNT]
