# Cython takes each vector for a scalar, which lets it pass arithmetic on them through to C.
cdef extern from "vectors.h" nogil:
    ctypedef float floats
    ctypedef float four_floats
    ctypedef double doubles
    ctypedef long long longs
    enum: FLOATS
    enum: DOUBLES
    floats load(const float *address)
    floats load_once(const float *address)
    doubles load_doubles(const double *address)
    four_floats load_four(const float *address)
    float lane(four_floats vector, int index)
    void store(float *address, floats value)
    void store_longs(long long *address, longs value)
    floats no_floats()
    void add_four(double *address, four_floats value)
    floats swap_pairs(floats value)
    four_floats even_and_odd_sums(floats value)

cdef extern from *:
    # Cython would write these literals as doubles, and so widen the arithmetic.
    const float ZERO "0.0f"
    const float HALF "0.5f"
    const float ONE "1.0f"
