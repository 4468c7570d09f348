/* The parts of a launch that are the same for every kernel, and so are built once. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ttir_launch(struct launch *launch, int (*program)(struct launch *, void *), u64 buffers_size) {
    void *buffers;
    if (posix_memalign(&buffers, 64, buffers_size))
        return launch->message = "blocks that do not fit in this machine's memory", UNSUPPORTED;
    int outcome = FINISHED;
    u32 *grid = launch->grid, *at = launch->program;
    for (at[2] = 0; at[2] < grid[2]; at[2]++)
        for (at[1] = 0; at[1] < grid[1]; at[1]++)
            for (at[0] = 0; at[0] < grid[0]; at[0]++)
                if ((outcome = program(launch, buffers))) goto end;
end:
    free(buffers);
    return outcome;
}

void ttir_copy(void *target, const void *source, u64 bytes) { memcpy(target, source, bytes); }

void ttir_print(struct launch *launch, const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("pid (%u, %u, %u)", launch->program[0], launch->program[1], launch->program[2]);
    vprintf(format, values);
    fflush(stdout);
    va_end(values);
}

/* Memory */

static int check_each(struct launch *launch, const u64 *addresses, int lanes, int size) {
    int outcome = FINISHED;
    for (int i = 0; i < lanes; i++) {
        if (addresses[i] == INACTIVE) continue;
        int misaligned = addresses[i] & (size - 1);
        int answer = misaligned || (i64)addresses[i] < 0 ? ILLEGAL : launch->access((void *)addresses[i], size);
        if (!answer) continue;
        launch->address = addresses[i];
        launch->message = misaligned ? "a misaligned access" : "an illegal access";
        if (answer != UNKNOWN) return ILLEGAL;
        /* A later lane may be illegal, which is certain whatever the values are. */
        launch->message = "values that are not known", outcome = UNKNOWN;
    }
    return outcome;
}

int ttir_check(struct launch *launch, const u64 *addresses, int lanes, int size) {
    if (!launch->access) return FINISHED;
    i64 lowest = INACTIVE, highest = -1, bits = 0;
    for (int i = 0; i < lanes; i++) {
        i64 address = addresses[i], active = address == INACTIVE ? -1 : address;
        lowest = address < lowest ? address : lowest;
        highest = active > highest ? active : highest;
        bits |= address;
    }
    if (lowest == INACTIVE && highest < 0) return FINISHED;
    if (bits >= 0 && !(bits & (size - 1)) && !launch->access((void *)lowest, highest - lowest + size)) return FINISHED;
    return check_each(launch, addresses, lanes, size);
}

enum { RUN = 16 };

static inline int is_contiguous(const u64 *addresses, u64 size) {
    u64 differences = 0;
    for (u64 i = 0; i < RUN; i++) differences |= addresses[i] ^ (addresses[0] + i * size);
    return !differences;
}

/* It is inlined for each size and direction, so that every memcpy becomes a plain move. */
static inline __attribute__((always_inline))
void move(const u64 *addresses, int lanes, int size, u8 *block, int loads) {
#define MOVE(i, bytes) \
    (loads ? memcpy(block + (i) * size, (void *)addresses[i], bytes) \
           : memcpy((void *)addresses[i], block + (i) * size, bytes))
    for (long start = 0; start < lanes; start += RUN) {
        if (start + RUN <= lanes && is_contiguous(addresses + start, size)) {
            MOVE(start, RUN * size);
            continue;
        }
        for (long i = start; i < start + RUN && i < lanes; i++)
            if (addresses[i] != INACTIVE) MOVE(i, size);
    }
}

#define CHECK_AND_MOVE(loads) \
    TRY(ttir_check(launch, addresses, lanes, size)); \
    switch (size) { \
    case 1: move(addresses, lanes, 1, (u8 *)block, loads); break; \
    case 2: move(addresses, lanes, 2, (u8 *)block, loads); break; \
    case 4: move(addresses, lanes, 4, (u8 *)block, loads); break; \
    case 8: move(addresses, lanes, 8, (u8 *)block, loads); break; \
    } \
    return FINISHED

int ttir_load(struct launch *launch, const u64 *addresses, int lanes, int size, void *block) { CHECK_AND_MOVE(1); }

int ttir_store(struct launch *launch, const u64 *addresses, int lanes, int size, const void *block) {
    CHECK_AND_MOVE(0);
}

/* Matrix products */

#define PLAIN_DOT \
    for (int row = 0; row < batch * rows; row++) \
        for (int k = 0; k < depth; k++) \
            for (int column = 0; column < columns; column++) \
                total[row * columns + column] += \
                    left[row * depth + k] * right[(row / rows * depth + k) * columns + column]

DOT(f64) { PLAIN_DOT; }
DOT(u32) { PLAIN_DOT; }

typedef f32 eight __attribute__((vector_size(32), aligned(4)));

/* Tiles of 4 rows and 16 columns stay in registers. */
DOT(f32) {
    if (rows % 4 || columns % 16) {
        PLAIN_DOT;
        return;
    }
#define EACH_OF_TILE(DO) DO(0, 0) DO(0, 1) DO(1, 0) DO(1, 1) DO(2, 0) DO(2, 1) DO(3, 0) DO(3, 1)
#define IN_TOTAL(r, c) ((eight *)(total + (row + r) * columns + column))[c]
#define READ(r, c) eight sum##r##c = IN_TOTAL(r, c);
#define ADD(r, c) sum##r##c += left[(row + r) * depth + k] * ((const eight *)(strip + k * columns))[c];
#define WRITE(r, c) IN_TOTAL(r, c) = sum##r##c;
    for (long row = 0; row < batch * rows; row += 4)
        for (long column = 0; column < columns; column += 16) {
            const f32 *strip = right + row / rows * depth * columns + column;
            EACH_OF_TILE(READ)
            for (long k = 0; k < depth; k++) { EACH_OF_TILE(ADD) }
            EACH_OF_TILE(WRITE)
        }
}

/* The functions of libdevice that libm lacks */

f64 ttir_sinpi(f64 x) {
    f64 turn = remainder(x, 2);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1, turn) - turn : turn));
}

f64 ttir_cospi(f64 x) { return sin(M_PI * (0.5 - fabs(remainder(x, 2)))); }

static f64 bessel(int order, f64 x) {
    if (x > 750) return INFINITY;
    long double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; term > sum * 1e-19; k++) sum += term *= (long double)x * x / (4 * k * (k + order));
    return isnan(x) ? x : sum;
}

f64 ttir_cyl_bessel_i0(f64 x) { return bessel(0, fabs(x)); }
f64 ttir_cyl_bessel_i1(f64 x) { return copysign(bessel(1, fabs(x)), x); }

f64 ttir_erfcx(f64 x) {
    if (x < 100) return expl((long double)x * x) * erfcl(x);
    f64 t = 0.5 / (x * x);
    return M_2_SQRTPI / 2 / x * (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t))));
}

/* Newton's method, on the logarithm so that it converges in the tail. */
f64 ttir_erfcinv(f64 y) {
    if (y > 1) return -ttir_erfcinv(2 - y);
    if (y >= 0.5) return ttir_erfinv(1 - y);
    if (y == 0) return INFINITY;
    f64 x = sqrt(-log(y));
    for (int step = 0; step < 7; step++) x += logl(erfcl(x) / y) * ttir_erfcx(x) / M_2_SQRTPI;
    return x;
}

f64 ttir_erfinv(f64 y) {
    if (fabs(y) > 0.5) return copysign(ttir_erfcinv(1 - fabs(y)), y);
    f64 x = y / M_2_SQRTPI;
    for (int step = 0; step < 5; step++) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
    return x;
}

int ttir_ilogb(f64 x) { return x == 0 || isnan(x) ? -2147483647 - 1 : ilogb(x); }

int ttir_leading_zeros(u64 x, int width) { return x ? __builtin_clzll(x) - (64 - width) : width; }

u64 ttir_reversed_bits(u64 x, int width) {
    u64 reversed = 0;
    for (int bit = 0; bit < width; bit++) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
