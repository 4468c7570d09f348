/* Arithmetic on one lane as a card does it, written so that loops over lanes vectorise. */

#define LANE static inline __attribute__((always_inline))

#define REINTERPRET(From, To) LANE To as_##To(From x) { return (union { From from; To to; }){x}.to; }
REINTERPRET(f32, u32) REINTERPRET(u32, f32) REINTERPRET(f64, u64) REINTERPRET(u64, f64)

#define CHOOSE(T) LANE T choose_##T(u32 condition, T yes, T no) { return condition ? yes : no; }
CHOOSE(u8) CHOOSE(u16) CHOOSE(u32) CHOOSE(u64) CHOOSE(f32) CHOOSE(f64)

/* A division by zero gives all ones, and a shift by the width or more shifts everything out. */
#define OF_WIDTH(W, Wider) \
    LANE u##W quotient_u##W(u##W a, u##W b) { return b ? a / b : -1; } \
    LANE u##W remainder_u##W(u##W a, u##W b) { return b ? a % b : -1; } \
    LANE i##W quotient_i##W(i##W a, i##W b) { return !b ? -1 : b == -1 ? -a : a / b; } \
    LANE i##W remainder_i##W(i##W a, i##W b) { return !b ? -1 : b == -1 ? 0 : a % b; } \
    LANE u##W shift_left##W(u##W a, u##W b) { return b < W ? a << b : 0; } \
    LANE u##W shift_right_u##W(u##W a, u##W b) { return b < W ? a >> b : 0; } \
    LANE i##W shift_right_i##W(i##W a, u##W b) { return a >> (b < W ? b : W - 1); } \
    LANE u##W high_product_u##W(u##W a, u##W b) { return (unsigned Wider)a * b >> W; } \
    LANE i##W high_product_i##W(i##W a, i##W b) { return (Wider)a * b >> W; } \
    LANE i##W magnitude##W(i##W a) { return a < 0 ? -a : a; } \
    LANE u##W max_u##W(u##W a, u##W b) { return a > b ? a : b; } \
    LANE u##W min_u##W(u##W a, u##W b) { return a < b ? a : b; } \
    LANE i##W max_i##W(i##W a, i##W b) { return a > b ? a : b; } \
    LANE i##W min_i##W(i##W a, i##W b) { return a < b ? a : b; } \
    LANE f##W max_number##W(f##W a, f##W b) { return (a > b) | (b != b) ? a : b; } \
    LANE f##W min_number##W(f##W a, f##W b) { return (a < b) | (b != b) ? a : b; } \
    LANE f##W max_or_nan##W(f##W a, f##W b) { return (a > b) | (a != a) ? a : b; } \
    LANE f##W min_or_nan##W(f##W a, f##W b) { return (a < b) | (a != a) ? a : b; }
OF_WIDTH(32, long long) OF_WIDTH(64, __int128)

/* PTX turns a NaN into 0, or into the highest bit alone if either type has 64 bits. */
#define SATURATE(W, T, bits, lowest, highest) \
    LANE T saturated##W##_##T(f##W x) { \
        T nan = W == 64 || bits == 64 ? 1ull << (bits - 1) : 0; \
        return x != x ? nan : x <= (f##W)(lowest) ? (lowest) : x >= (f##W)(highest) ? (highest) : (T)x; \
    }
#define SATURATE_TO(W, bits) \
    SATURATE(W, i##bits, bits, (i##bits)(1ull << (bits - 1)), (i##bits)((1ull << (bits - 1)) - 1)) \
    SATURATE(W, u##bits, bits, 0, (u##bits)-1)
SATURATE_TO(32, 16) SATURATE_TO(32, 32) SATURATE_TO(32, 64) SATURATE_TO(64, 16) SATURATE_TO(64, 32) SATURATE_TO(64, 64)

LANE f32 flushed(f32 x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
LANE f32 rounded_to_tf32(f32 x) { return x != x ? x : as_f32((as_u32(x) + 0x1000) & ~0x1fff); }

LANE f32 toward_zero_f32(f64 x) { return as_f32(as_u32(x) - (fabsf((f32)x) > fabs(x))); }

/* Rounding this again to a narrower type gives what a single rounding would. */
LANE f32 rounded_to_odd(f64 x) { return as_f32(as_u32(toward_zero_f32(x)) | ((f32)x != x)); }

/*
 * A float with E bits of exponent and M of fraction. Magnitudes above `finite` are infinities and NaNs, and whatever is
 * too large becomes `overflow`.
 */
#define NARROW_FLOAT(name, T, E, M, finite, overflow) \
    LANE f32 from_##name(T x) { \
        u32 magnitude = x & ((1 << (E + M)) - 1), moved = magnitude << (23 - M); \
        u32 rebias = (128 - (1 << (E - 1))) << 23; \
        u32 subnormal = as_u32(as_f32(moved + rebias + (1 << 23)) - as_f32(rebias + (1 << 23))); \
        u32 bits = magnitude > finite ? moved | 0x7f800000 : magnitude < 1 << M ? subnormal : moved + rebias; \
        return as_f32(bits | (u32)x >> (E + M) << 31); \
    } \
    LANE T to_##name(f32 x) { \
        i32 magnitude = as_u32(x) & 0x7fffffff, dropped = 23 - M, rebias = (128 - (1 << (E - 1))) << 23; \
        i32 normal = (magnitude - rebias + (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped; \
        i32 aligner = rebias + ((dropped + 1) << 23); \
        i32 subnormal = as_u32(as_f32(magnitude) + as_f32(aligner)) - aligner; \
        i32 bits = min_i32(magnitude < rebias + (1 << 23) ? subnormal : normal, overflow); \
        return choose_u32(magnitude > 0x7f800000, (1 << (E + M)) - 1, bits | as_u32(x) >> 31 << (E + M)); \
    }
NARROW_FLOAT(f16, u16, 5, 10, 0x7bff, 0x7c00)
/* Cards convert to 8 bits with cvt.satfinite. */
NARROW_FLOAT(e5m2, u8, 5, 2, 0x7b, 0x7b)
NARROW_FLOAT(e4m3, u8, 4, 3, 0x7e, 0x7e)

LANE f32 from_bf16(u16 x) { return as_f32((u32)x << 16); }
LANE u16 to_bf16(f32 x) { return choose_u32(x != x, 0x7fff, (as_u32(x) + 0x7fff + (as_u32(x) >> 16 & 1)) >> 16); }

#define TOWARD_ZERO(name, T) \
    LANE T toward_zero_##name(f64 x) { \
        T nearest = to_##name(x); \
        return nearest - (fabsf(from_##name(nearest)) > fabs(x)); \
    }
TOWARD_ZERO(f16, u16) TOWARD_ZERO(bf16, u16) TOWARD_ZERO(e5m2, u8) TOWARD_ZERO(e4m3, u8)
