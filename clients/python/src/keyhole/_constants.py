"""Compares a column with the constants of a filter. A constant takes the type of its column."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc

from keyhole._error import Error

_DAY = 86_400
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?", re.IGNORECASE)
_MOMENT = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)"
    r"(?:[ T](?P<clock>\d\d:\d\d(?::\d\d)?)(?P<fraction>\.\d+)?)?"
    r" ?(?:Z|UTC|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Constant:
    kind: str  # STRING, NUMBER, BOOLEAN, NULL, DATE, TIMESTAMP or TIME.
    text: str


@dataclass(frozen=True)
class _Floor:
    """The greatest value of a column's type that is not above a constant. None if all are above."""

    value: object
    is_exact: bool = True


def _seconds(text: str) -> Fraction:
    """Since 1970. Without a zone, a time is in UTC."""
    found = _MOMENT.fullmatch(text)
    if not found:
        raise ValueError(text)
    zone = f"{found['hours'] or '+00'}:{found['minutes'] or '00'}"
    moment = datetime.fromisoformat(f"{found['date']}T{found['clock'] or '00:00'}{zone}")
    elapsed = moment - datetime(1970, 1, 1, tzinfo=timezone.utc)
    return elapsed.days * _DAY + elapsed.seconds + Fraction(found["fraction"] or 0)


def _in_units(constant: Constant, kind: pa.DataType) -> Fraction | None:
    """The constant as a count of the steps between the type's values."""
    if constant.kind in ("STRING", "NUMBER") and _NUMBER.fullmatch(constant.text):
        if pa.types.is_integer(kind):
            return Fraction(constant.text)
        if pa.types.is_decimal(kind):
            return Fraction(constant.text) * Fraction(10) ** int(kind.scale)
    if constant.kind in ("STRING", "DATE", "TIMESTAMP"):
        if pa.types.is_timestamp(kind):
            return _seconds(constant.text) * _TICKS[kind.unit]
        if pa.types.is_date32(kind):
            days = _seconds(constant.text) / _DAY
            # As in Spark, a string that meets a date loses its time of day.
            return Fraction(math.floor(days)) if constant.kind == "STRING" else days
    if constant.kind in ("STRING", "TIME") and pa.types.is_time(kind):
        return _seconds(f"1970-01-01 {constant.text}") * _TICKS[kind.unit]
    return None


def _floor_of_units(units: Fraction, kind: pa.DataType) -> _Floor:
    is_decimal = pa.types.is_decimal(kind)
    most = 10**kind.precision - 1 if is_decimal else 2**63 - 1
    if units < (-most if is_decimal else -most - 1):
        return _Floor(None, False)
    floor = min(math.floor(units), most)
    return _Floor(Decimal(f"{floor}e{-kind.scale}") if is_decimal else floor, floor == units)


def _floor(constant: Constant, field: pa.Field) -> _Floor:
    kind, text = field.type, constant.text
    if constant.kind == "STRING" and pa.types.is_string(kind):
        return _Floor(text)
    if constant.kind == "STRING" and (
        pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind)
    ):
        return _Floor(text.encode())
    if pa.types.is_boolean(kind) and text.lower() in ("true", "false"):
        return _Floor(text.lower() == "true")
    if pa.types.is_floating(kind) and _NUMBER.fullmatch(text):
        return _Floor(float(text) + 0.0)
    with contextlib.suppress(ValueError):
        if (units := _in_units(constant, kind)) is not None:
            return _floor_of_units(units, kind)
    raise Error(
        f"where: the {constant.kind.lower()} {text!r} cannot be compared with {field.name}, "
        f"which is of type {kind}"
    )


def _comparable(values: pa.Array) -> pa.Array:
    """The column in the type that `_floor` gives."""
    kind = values.type
    if pa.types.is_floating(kind):
        return pc.add(values.cast(pa.float64()), 0.0)  # Spark widens a float, and -0.0 is 0.0.
    if pa.types.is_temporal(kind):
        values = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    if pa.types.is_fixed_size_binary(kind):
        return values.cast(pa.binary())
    return values.cast(pa.int64()) if pa.types.is_integer(values.type) else values


def _false_unless_null(values: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_valid(values), False, pa.scalar(None, pa.bool_()))


class Membership:
    """Whether a value is one of the constants. With a NULL among them, it is never false."""

    def __init__(self, field: pa.Field, constants: Sequence[Constant]) -> None:
        floors = [_floor(constant, field) for constant in constants if constant.kind != "NULL"]
        self._has_null = len(floors) < len(constants)
        self._members = [floor.value for floor in floors if floor.is_exact]

    def __call__(self, values: pa.Array) -> pa.Array:
        values = _comparable(values)
        found = pc.is_in(values, pa.array(self._members, values.type))
        otherwise = pa.scalar(None, pa.bool_()) if self._has_null else _false_unless_null(values)
        return pc.or_kleene(found, otherwise)


class Below:
    """Whether a value is less than the constant, or with `or_equal` no greater.

    The other comparisons are their negations, which makes NaN the greatest number, as in SQL.
    """

    def __init__(self, field: pa.Field, constant: Constant, or_equal: bool) -> None:
        self._floor = None if constant.kind == "NULL" else _floor(constant, field)
        self._or_equal = or_equal

    def __call__(self, values: pa.Array) -> pa.Array:
        if self._floor is None:
            return pa.nulls(len(values), pa.bool_())
        if self._floor.value is None:
            return _false_unless_null(values)
        values = _comparable(values)
        compare = pc.less if self._floor.is_exact and not self._or_equal else pc.less_equal
        return compare(values, pa.scalar(self._floor.value, values.type))
