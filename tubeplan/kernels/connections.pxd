cimport cython

from tubeplan.kernels.routes cimport TransferTable


cdef enum:
    # How far a scan prefetches. The arrays are padded by this many items.
    CONNECTIONS_AHEAD = 6
    TRANSFERS_AHEAD = 28


cdef struct Connection:
    int departure
    int arrival
    int boarding_stop  # or -1 if it does not pick up
    int alighting_stop  # or -1 if it does not drop off
    int first_transfer  # of `alighting_stop`
    int transfer_count
    int onboard_row  # written: the labels of being on this connection
    int onward_row  # read: the `onboard_row` of the trip's next connection
    int waiting_row  # written: the labels of this departure and the stop's later ones
    int later_row  # read: the `waiting_row` of the stop's next departure


@cython.final
cdef class ConnectionTable:
    cdef readonly int connection_count, row_count, stop_count
    cdef readonly TransferTable transfers
    cdef list arrays
    cdef Connection* connections
    cdef int* transfer_rows_end
    cdef unsigned char* is_cyclic
