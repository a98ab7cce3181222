"""The `math` namespace. Where Python raises on a domain error or an overflow, IEEE 754 gives NaN or an infinity."""

import math
import sys
from collections.abc import Callable
from math import copysign, inf, isfinite, nan

from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.values import MIN_INT, describe

Number = int | float
_ALIKE = ("type(a) is type(b)",)


def _constant(name: str, value: float, manual: str) -> None:
    def code() -> float:
        return value

    code.__doc__ = manual
    builtin(f"math::{name}", 5, pure=True)(code)


def _real(name: str, function: Callable[[float], float], manual: str, pole: float | None = None) -> None:
    """Declares a function from floats to floats. At its `pole` it is minus infinity."""

    def code(x: Number) -> float:
        try:
            return function(x)
        except ValueError:
            return -inf if x == pole else nan
        except OverflowError:
            return copysign(inf, function(copysign(1, x)))

    code.__doc__ = manual
    builtin(f"math::{name}", 40, pure=True)(code)


def _rounding(name: str, function: Callable[[float], float], manual: str) -> None:
    def code(x: Number) -> Number:
        return x if type(x) is int or not abs(x) < 2**52 else copysign(function(x), x)

    code.__doc__ = manual
    builtin(f"math::{name}", 30, keeps_kind=True, pure=True)(code)


def _test(name: str, function: Callable[[float], bool], manual: str) -> None:
    def code(x: Number) -> bool:
        return function(x)

    code.__doc__ = manual
    builtin(f"math::{name}", 10, pure=True)(code)


_constant("pi", math.pi, "Half a turn, in radians.")
_constant("tau", math.tau, "A whole turn, in radians.")
_constant("e", math.e, "The base of the natural logarithm.")
_constant("epsilon", sys.float_info.epsilon, "The gap between 1.0 and the next float.")
_constant("inf", inf, "Infinity.")
_constant("neg_inf", -inf, "Minus infinity.")
_constant("nan", nan, "The float that is not a number.")

_real("sqrt", math.sqrt, "The square root.")
_real("exp", math.exp, "e to the power `x`.")
_real("exp2", math.exp2, "2 to the power `x`.")
_real("ln", math.log, "The natural logarithm.", pole=0)
_real("ln_1p", math.log1p, "The natural logarithm of `1 + x`, accurate near zero.", pole=-1)
_real("log2", math.log2, "The logarithm to base 2.", pole=0)
_real("log10", math.log10, "The logarithm to base 10.", pole=0)
_real("sin", math.sin, "The sine of an angle in radians.")
_real("cos", math.cos, "The cosine of an angle in radians.")
_real("tan", math.tan, "The tangent of an angle in radians.")
_real("asin", math.asin, "The inverse sine, in radians.")
_real("acos", math.acos, "The inverse cosine, in radians.")
_real("atan", math.atan, "The inverse tangent, in radians.")
_real("sinh", math.sinh, "The hyperbolic sine.")
_real("cosh", math.cosh, "The hyperbolic cosine.")
_real("tanh", math.tanh, "The hyperbolic tangent.")
_real("to_degrees", math.degrees, "Radians as degrees.")
_real("to_radians", math.radians, "Degrees as radians.")
_real("fract", lambda x: x - math.modf(x)[1] if type(x) is float else 0.0, "`x - trunc(x)`.")

_rounding("floor", math.floor, "Rounds down.")
_rounding("ceil", math.ceil, "Rounds up.")
_rounding("trunc", math.trunc, "Rounds toward zero.")
_rounding("round", lambda x: abs(x) // 1 + (abs(x) % 1 >= 0.5), "Rounds to the nearest, and halves away from zero.")

_test("is_nan", math.isnan, "Whether `x` is NaN.")
_test("is_infinite", math.isinf, "Whether `x` is one of the two infinities.")
_test("is_finite", isfinite, "Whether `x` is neither NaN nor infinite.")


@builtin("math::abs", 10, keeps_kind=True, pure=True, inline="abs(x)", when=(f"x != {MIN_INT}",))
def absolute(x: Number) -> Number:
    """The magnitude. The lowest int has none that fits, and stays as it is."""
    return x if x == MIN_INT and type(x) is int else abs(x)


@builtin("math::signum", keeps_kind=True, pure=True)
def signum(x: Number) -> Number:
    """-1, 0 or 1 for an int. For a float, -1.0 or 1.0 by its sign, even at zero; NaN stays."""
    if type(x) is int:
        return (x > 0) - (x < 0)
    return copysign(1, x) if x == x else x


@builtin("math::min", keeps_kind=True, pure=True, inline="b if b < a or a != a else a", when=_ALIKE)
def minimum(a: Number, b: Number) -> Number:
    """The smaller. One NaN is ignored."""
    least = b if b < a or a != a else a
    return least if type(a) is type(b) else float(least)


@builtin("math::max", keeps_kind=True, pure=True, inline="b if b > a or a != a else a", when=_ALIKE)
def maximum(a: Number, b: Number) -> Number:
    """The larger. One NaN is ignored."""
    most = b if b > a or a != a else a
    return most if type(a) is type(b) else float(most)


@builtin("math::clamp", 25, keeps_kind=True, pure=True, fails=True)
def clamp(x: Number, low: Number, high: Number) -> Number:
    """`x`, moved into the range. Fails if `low > high` or a bound is NaN; a NaN `x` stays."""
    if not type(x) is type(low) is type(high):
        x, low, high = float(x), float(low), float(high)
    if not low <= high:
        raise ScriptError("invalid_argument", f"cannot clamp from {describe(low)} up to {describe(high)}")
    return low if x < low else high if x > high else x


@builtin("math::cbrt", 200, pure=True)
def cbrt(x: Number) -> float:
    """The cube root."""
    root = math.cbrt(x)
    if not root or not isfinite(root):
        return root
    # C's result is often a bit off, and Rust's is not. One Newton step in exact arithmetic mends it.
    (above, below), (x_above, x_below) = root.as_integer_ratio(), float(x).as_integer_ratio()
    return (2 * above**3 * x_below + x_above * below**3) / (3 * above**2 * below * x_below)


@builtin("math::copysign", pure=True)
def with_sign(x: Number, sign: Number) -> float:
    """The magnitude of `x` with the sign of `sign`."""
    return copysign(x, sign)


@builtin("math::atan2", 20, pure=True)
def atan2(y: Number, x: Number) -> float:
    """The angle of the point (x, y), in radians."""
    return math.atan2(y, x)


@builtin("math::hypot", 40, pure=True)
def hypot(a: Number, b: Number) -> float:
    """The distance of the point (a, b) from the origin."""
    try:
        return abs(complex(a, b))  # This is C's `hypot`, as Rust's is; `math.hypot` rounds differently.
    except OverflowError:
        return inf


@builtin("math::log", 80, pure=True)
def log(x: Number, base: Number) -> float:
    """`ln(x) / ln(base)`."""
    above, below = (math.log(n) if n > 0 else -inf if n == 0 else nan for n in (x, base))
    return above / below if below else above * inf


@builtin("math::powf", 50, pure=True)
def powf(x: Number, y: Number) -> float:
    """`x` to the power `y`."""
    try:
        return math.pow(x, y)
    except (ValueError, OverflowError):
        if x < 0 and y % 1:
            return nan
        return copysign(inf, x) if float(y) % 2 == 1 else inf


@builtin("math::powi", 200, pure=True, fails=True)
def powi(x: Number, n: int) -> float:
    """`x` to the power `n`, by repeated squaring. Fails unless `n` fits 32 bits."""
    if not -(2**31) <= n < 2**31:
        raise ScriptError("invalid_argument", f"the exponent {n} does not fit 32 bits; use `math::powf`")
    power, square, bits = 1.0, float(x), abs(n)
    while bits:
        if bits & 1:
            power *= square
        square *= square
        bits >>= 1
    if n >= 0:
        return power
    return 1 / power if power else copysign(inf, power)


@builtin("math::mul_add", 500, pure=True)
def mul_add(a: Number, b: Number, c: Number) -> float:
    """`a * b + c`, rounded once."""
    a, b, c = float(a), float(b), float(c)
    if not (a and b and isfinite(a) and isfinite(b)):
        return a * b + c
    if not isfinite(c):
        return c
    (a_above, a_below), (b_above, b_below), (c_above, c_below) = map(float.as_integer_ratio, (a, b, c))
    above = a_above * b_above * c_below + c_above * a_below * b_below
    try:
        return above / (a_below * b_below * c_below)
    except OverflowError:
        return inf if above > 0 else -inf
