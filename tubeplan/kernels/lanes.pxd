cdef enum:
    LANE_COUNT = 32  # searches that share one scan, and pairs that are summarised together
    NO_JOURNEY = 1 << 28  # seconds

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #pragma GCC optimize("no-loop-unroll-and-jam", "no-tree-loop-distribute-patterns")
    #define SIMD_VOID __attribute__((flatten, target_clones("avx2", "default"))) void
    #else
    #define SIMD_VOID void
    #endif
    #ifdef __GNUC__
    #define PREFETCH(address) __builtin_prefetch(address)
    #else
    #define PREFETCH(address)
    #endif
    """
    # A return type that also compiles its function for AVX2, where the loader can choose a variant.
    # The two optimisations that are turned off would split up the vector loops over lanes.
    ctypedef void simd_void "SIMD_VOID"
    void prefetch "PREFETCH"(void* address) noexcept nogil
