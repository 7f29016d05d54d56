/* Vectors as wide as the instruction set that this file is compiled for (GCC and Clang). */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define FLOATS (VECTOR_BYTES / 4)
#define DOUBLES (VECTOR_BYTES / 8)

/* Aligned like their elements, so that any array may be read through them. */
#define VECTOR(type, bytes) \
    type __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias))
typedef VECTOR(float, VECTOR_BYTES) floats;
typedef VECTOR(double, VECTOR_BYTES) doubles;
typedef VECTOR(long long, VECTOR_BYTES) longs;
typedef VECTOR(unsigned long long, VECTOR_BYTES) float_pairs;
typedef VECTOR(float, 16) four_floats;
typedef VECTOR(double, 32) four_doubles;

#define load(address) (*(const floats *)(address))
#define load_doubles(address) (*(const doubles *)(address))
#define load_four(address) (*(const four_floats *)(address))
#define lane(vector, index) ((vector)[index])
#define store(address, value) (*(floats *)(address) = (value))
#define store_longs(address, value) (*(longs *)(address) = (value))
#define no_floats() ((floats){0})

/* GCC would otherwise load again for each use, and loads are scarcer than arithmetic. */
static inline floats load_once(const float *address) {
    floats value = load(address);
#if defined(__AVX2__)
    __asm__("" : "+v"(value));
#endif
    return value;
}

static inline void add_four(double *address, four_floats v) {
    *(four_doubles *)address += (four_doubles){v[0], v[1], v[2], v[3]};
}

static inline floats swap_pairs(floats v) {
    return (floats)((float_pairs)v << 32 | (float_pairs)v >> 32);
}

/* The sums of the even and of the odd lanes, as (even, even, even, odd). */
static inline four_floats even_and_odd_sums(floats v) {
    four_floats sum = {0};
    for (int i = 0; i < FLOATS; i += 4)
        sum += (four_floats){v[i], v[i + 1], v[i + 2], v[i + 3]};
    float even = sum[0] + sum[2];
    return (four_floats){even, even, even, sum[1] + sum[3]};
}
