/* What translated programs and the runtime share. The builder puts this text before either. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;

#define _GNU_SOURCE
#include <math.h>

enum outcome { FINISHED, ILLEGAL, UNKNOWN, ASSERTION, UNSUPPORTED };

/* kernel.py has the same struct. */
struct launch {
    void **arguments;
    int (*access)(const void *start, unsigned long bytes);
    u32 grid[3], program[3];
    u64 changes; /* How often an atomic has changed memory. */
    u64 address;
    const char *message;
};

/* The address of a lane that is masked off. */
#define INACTIVE 0x7ead1a9e5c0ffee0ull

#define TRY(call) do { int outcome = call; if (outcome) return outcome; } while (0)

int ttir_check(struct launch *launch, const u64 *addresses, int lanes, int size);
int ttir_load(struct launch *launch, const u64 *addresses, int lanes, int size, void *block);
int ttir_store(struct launch *launch, const u64 *addresses, int lanes, int size, const void *block);
void ttir_copy(void *target, const void *source, u64 bytes);
void ttir_print(struct launch *launch, const char *format, ...);

#define DOT(T) \
    void ttir_dot_##T(T *restrict total, const T *left, const T *right, int batch, int rows, int columns, int depth)
DOT(f32);
DOT(f64);
DOT(u32);

f64 ttir_cospi(f64), ttir_sinpi(f64), ttir_cyl_bessel_i0(f64), ttir_cyl_bessel_i1(f64);
f64 ttir_erfcinv(f64), ttir_erfcx(f64), ttir_erfinv(f64);
int ttir_ilogb(f64), ttir_leading_zeros(u64, int width);
u64 ttir_reversed_bits(u64, int width);
