/* ---- Scalars. An integer is held sign-extended in an int64_t, and a float in a double. */

HELPER uint64_t as_unsigned(int64_t x, int bits) {
  return (uint64_t)x << (64 - bits) >> (64 - bits);
}

HELPER int64_t wrap(uint64_t x, int bits) {
  uint64_t sign = (uint64_t)1 << (bits - 1);
  return (int64_t)((as_unsigned((int64_t)x, bits) ^ sign) - sign);
}

HELPER int64_t addi(int64_t x, int64_t y) { return (int64_t)((uint64_t)x + (uint64_t)y); }
HELPER int64_t subi(int64_t x, int64_t y) { return (int64_t)((uint64_t)x - (uint64_t)y); }
HELPER int64_t muli(int64_t x, int64_t y) { return (int64_t)((uint64_t)x * (uint64_t)y); }
HELPER int64_t andi(int64_t x, int64_t y) { return x & y; }
HELPER int64_t ori(int64_t x, int64_t y) { return x | y; }
HELPER int64_t xori(int64_t x, int64_t y) { return x ^ y; }
HELPER int64_t absi(int64_t x) { return x < 0 ? subi(0, x) : x; }
HELPER int64_t maxsi(int64_t x, int64_t y) { return x > y ? x : y; }
HELPER int64_t minsi(int64_t x, int64_t y) { return x < y ? x : y; }
HELPER uint64_t maxui(uint64_t x, uint64_t y) { return x > y ? x : y; }
HELPER uint64_t minui(uint64_t x, uint64_t y) { return x < y ? x : y; }
HELPER uint64_t shli(uint64_t x, uint64_t y) { return y < 64 ? x << y : 0; }
HELPER uint64_t shrui(uint64_t x, uint64_t y) { return y < 64 ? x >> y : 0; }

HELPER int64_t shrsi(int64_t x, int64_t y) {
  return x < 0 ? ~(int64_t)shrui((uint64_t)~x, (uint64_t)y)
               : (int64_t)shrui((uint64_t)x, (uint64_t)y);
}

HELPER int64_t divisor(call_t *call, int64_t y) {
  require(call, y != 0, "an integer is divided by zero");
  return y;
}

HELPER int64_t divsi(int64_t x, int64_t y) { return y == -1 ? subi(0, x) : x / y; }
HELPER int64_t remsi(int64_t x, int64_t y) { return y == -1 ? 0 : x % y; }
HELPER int64_t floordivsi(int64_t x, int64_t y) {
  return divsi(x, y) - (remsi(x, y) && (x ^ y) < 0);
}
HELPER int64_t ceildivsi(int64_t x, int64_t y) {
  return divsi(x, y) + (remsi(x, y) && (x ^ y) >= 0);
}
HELPER uint64_t divui(uint64_t x, uint64_t y) { return x / y; }
HELPER uint64_t remui(uint64_t x, uint64_t y) { return x % y; }
HELPER uint64_t ceildivui(uint64_t x, uint64_t y) { return x / y + (x % y != 0); }

HELPER int64_t ipowi(int64_t x, int64_t y) {
  if (y < 0 && absi(x) != 1) return 0;
  int64_t power = 1;
  for (uint64_t rest = (uint64_t)y; rest; rest /= 2, x = muli(x, x))
    if (rest % 2) power = muli(power, x);
  return power;
}

HELPER int64_t ctpop(uint64_t x) { return x ? 1 + ctpop(x & (x - 1)) : 0; }
HELPER int64_t ctlz(uint64_t x, int bits) { return x ? ctlz(x / 2, bits - 1) : bits; }
HELPER int64_t cttz(uint64_t x, int bits) { return x ? ctpop(~x & (x - 1)) : bits; }
HELPER int64_t carry(uint64_t x, uint64_t y, int bits) {
  return as_unsigned((int64_t)(x + y), bits) < x;
}

HELPER uint64_t mului_high(uint64_t x, uint64_t y, int bits) {
  uint64_t a = x >> 32, b = x & 0xFFFFFFFF, c = y >> 32, d = y & 0xFFFFFFFF;
  uint64_t middle = a * d + (b * d >> 32);
  uint64_t high = a * c + (middle >> 32) + ((b * c + (middle & 0xFFFFFFFF)) >> 32);
  return shli(high, (uint64_t)(64 - bits)) | shrui(x * y, (uint64_t)bits);
}

HELPER int64_t mulsi_high(int64_t x, int64_t y, int bits) {
  int64_t high = (int64_t)mului_high(as_unsigned(x, bits), as_unsigned(y, bits), bits);
  return subi(subi(high, x < 0 ? y : 0), y < 0 ? x : 0);
}

/* A predicate is the set of the outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
#define COMPARE(name, type)                                                               \
  HELPER int64_t name(type x, int outcomes, type y) {                                     \
    return -!!(outcomes & (x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED)); \
  }
COMPARE(cmpsi, int64_t)
COMPARE(cmpui, uint64_t)
COMPARE(cmpf, double)

/* Of a loop whose bounds are both signed or both unsigned. */
HELPER uint64_t trips(call_t *call, bool is_entered, bool step_is_positive, uint64_t start,
                      uint64_t stop, uint64_t step) {
  require(call, !is_entered || step_is_positive, "a loop has a step that is not positive");
  return is_entered ? ceildivui(stop - start, step) : 0;
}

HELPER double addf(double x, double y) { return x + y; }
HELPER double subf(double x, double y) { return x - y; }
HELPER double mulf(double x, double y) { return x * y; }
HELPER double divf(double x, double y) { return x / y; }
HELPER double negf(double x) { return -x; }
HELPER double inverse_sqrt(double x) { return 1 / sqrt(x); }
HELPER bool is_below(double x, double y) { return x < y || (x == y && signbit(x)); }
HELPER double maxnumf(double x, double y) { return isnan(x) || is_below(x, y) ? y : x; }
HELPER double minnumf(double x, double y) { return isnan(x) || is_below(y, x) ? y : x; }
HELPER double maximumf(double x, double y) { return isnan(x) || isnan(y) ? x + y : maxnumf(x, y); }
HELPER double minimumf(double x, double y) { return isnan(x) || isnan(y) ? x + y : minnumf(x, y); }
HELPER double clampf(double x, double low, double high) { return maximumf(minimumf(x, high), low); }

HELPER double fpowi(double x, int64_t y) {
  return copysign(pow(fabs(x), (double)y), y % 2 ? x : 1);
}

/* What does not fit is poison, which C makes undefined. */
HELPER uint64_t truncated(double x) {
  return !(fabs(x) < 0x1p64) ? 0 : x < 0 ? 0 - (uint64_t)-x : (uint64_t)x;
}

/* For a narrower float, it is rounded to odd, so that it can be rounded once more. */
HELPER double from_unsigned(uint64_t x, bool is_narrower) {
  int lost = is_narrower ? (int)maxsi(11 - ctlz(x, 64), 0) : 0;
  return (double)((x >> lost | (x >> lost << lost != x)) << lost);
}

HELPER double from_signed(int64_t x, bool is_narrower) {
  return (x < 0 ? -1 : 1) * from_unsigned((uint64_t)absi(x), is_narrower);
}

typedef enum { IEEE, NO_INFINITY, NO_NEGATIVE_ZERO } specials_t;
typedef struct {
  int exponent, mantissa, bias;
  specials_t specials;
} format_t;

/* The bits of the greatest finite number. */
HELPER uint64_t greatest(format_t format) {
  uint64_t ones = ((uint64_t)1 << (format.exponent + format.mantissa)) - 1;
  if (format.specials == IEEE) return (ones >> format.mantissa << format.mantissa) - 1;
  return ones - (format.specials == NO_INFINITY);
}

HELPER uint64_t encode(double x, format_t format) {
  uint64_t top = (uint64_t)1 << (format.exponent + format.mantissa), sign = signbit(x) ? top : 0;
  uint64_t bits = greatest(format) + 1;
  if (isnan(x) && format.specials == IEEE) bits |= (uint64_t)1 << (format.mantissa - 1);
  if (isfinite(x)) {
    int exponent = (int)maxsi(x == 0 ? -format.bias : ilogb(x), 1 - format.bias);
    uint64_t significand = (uint64_t)nearbyint(ldexp(fabs(x), format.mantissa - exponent));
    bits = minui(bits, ((uint64_t)(exponent + format.bias - 1) << format.mantissa) + significand);
  }
  return bits || format.specials != NO_NEGATIVE_ZERO ? sign | bits : 0;
}

HELPER double decode(uint64_t bits, format_t format) {
  uint64_t top = (uint64_t)1 << (format.exponent + format.mantissa), size = bits & (top - 1);
  int exponent = (int)maxui(size >> format.mantissa, 1);
  uint64_t significand = size - ((uint64_t)(exponent - 1) << format.mantissa);
  double x = ldexp((double)significand, exponent - format.bias - format.mantissa);
  if (size > greatest(format))
    x = format.specials == IEEE && size == greatest(format) + 1 ? INFINITY : NAN;
  if (format.specials == NO_NEGATIVE_ZERO && bits & top && !size) x = NAN;
  return bits & top ? -x : x;
}

HELPER double rounded(double x, format_t format) { return decode(encode(x, format), format); }
HELPER bool is_normal(double x, format_t format) {
  return isfinite(x) && fabs(x) >= ldexp(1, 1 - format.bias);
}
