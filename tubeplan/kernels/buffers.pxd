cdef int* as_int32(object array) except? NULL
cdef unsigned char* as_uint8(object array) except? NULL
cdef float* as_float32(object array) except? NULL
cdef double* as_float64(object array) except? NULL
cdef void* resize(void* memory, size_t byte_count) except NULL nogil
