cimport cython


cdef enum:
    CAN_BOARD = 1
    CAN_ALIGHT = 2


@cython.final
cdef class TransferTable:
    cdef readonly object indptr, stops, seconds, penalties
    cdef int* first
    cdef int* to_stop
    cdef int* duration
    cdef int* penalty


@cython.final
cdef class RouteTable:
    cdef readonly dict arrays
    cdef readonly int sign, stop_count, route_count, slot_count, trip_count
    cdef int* route_slots
    cdef int* route_trips
    cdef int* slot_route
    cdef int* slot_stop
    cdef int* slot_call
    cdef unsigned char* slot_flags
    cdef int* boarding_indptr
    cdef int* boarding_slots
    cdef int* trip_index
    cdef int* trip_start
    cdef int* trip_times
    cdef int* trip_departure
    cdef int* arrivals
    cdef int* departures
    cdef int get_arrival(self, int trip, int position) noexcept nogil
    cdef int get_departure(self, int trip, int position) noexcept nogil
    cdef int find_trip(self, int route, int position, int time) noexcept nogil
    cdef int find_alighting_slot(self, int boarding_slot, int stop) noexcept nogil
    cdef tuple describe_segment(self, int trip, int boarding_slot, int alighting_slot, long long base_timestamp)
