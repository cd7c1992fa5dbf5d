"""Applies a filter of keyhole's `where` language to Arrow batches, with SQL's three values.

The proxy has accepted the text by then, and its messages are the ones that explain mistakes.
"""

import functools
import re
from collections import deque
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from keyhole._columns import find_field
from keyhole._constants import Below, Constant, Membership
from keyhole._error import Error

Mask = Callable[[pa.RecordBatch], pa.Array]
_Test = Callable[[pa.Array], pa.Array]

_TOKEN = re.compile(
    r"""
      '[^']*(?:''[^']*)*' | "[^"]*(?:""[^"]*)*" | `[^`]*(?:``[^`]*)*`
    | [-+]?\.?[0-9](?:[eE][-+]|[\w.])*
    | [\w\x80-\U0010ffff]+
    | [<>!=]= | <> | \S
    """,
    re.VERBOSE | re.ASCII,
)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPERATORS = ("=", "==", "!=", "<>", *_MIRRORED)


def _unquoted(token: str) -> str:
    quote = token[0]
    return token[1:-1].replace(2 * quote, quote) if quote in "'\"`" else token


def _negation(test: _Test) -> _Test:
    return lambda values: pc.invert(test(values))


def _comparison(field: pa.Field, operator: str, constant: Constant) -> _Test:
    if operator in _MIRRORED:
        test: _Test = Below(field, constant, or_equal=operator in ("<=", ">"))
    else:
        test = Membership(field, [constant])
    return test if operator in ("=", "==", "<", "<=") else _negation(test)


def _like_pattern(pattern: str, escape: str | None) -> str:
    """As a regular expression. There is no escape character unless the filter names one."""
    steps = re.findall(f"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL)
    wildcards = {"%": ".*", "_": "."}
    return (
        "(?s)^" + "".join(wildcards.get(step, f"\\x{{{ord(step[-1]):x}}}") for step in steps) + "$"
    )


class Filter:
    """`mask` says which rows pass, and `columns` names the top-level columns that it reads."""

    def __init__(self, text: str, schema: pa.Schema) -> None:
        self._tokens = deque(_TOKEN.findall(text))
        self._schema = schema
        self.columns: set[str] = set()
        self.mask = self._junction("OR")
        if self._tokens:
            raise self._unexpected()

    def _peek(self, ahead: int = 0) -> str:
        return str(self._tokens[ahead]) if ahead < len(self._tokens) else ""

    def _unexpected(self) -> Error:
        return Error(f"where: did not expect {self._peek() or 'the end'}")

    def _take(self) -> str:
        if not self._tokens:
            raise self._unexpected()
        return str(self._tokens.popleft())

    def _accept(self, word: str) -> bool:
        return self._peek().upper() == word and bool(self._take())

    def _require(self, word: str) -> None:
        if not self._accept(word):
            raise self._unexpected()

    def _junction(self, word: str) -> Mask:
        parts: list[Mask] = []
        while not parts or self._accept(word):
            parts.append(self._junction("AND") if word == "OR" else self._factor())
        join = pc.or_kleene if word == "OR" else pc.and_kleene
        return lambda batch: functools.reduce(join, (part(batch) for part in parts))

    def _factor(self) -> Mask:
        if self._accept("NOT"):
            return _negation(self._factor())
        if self._accept("("):
            inner = self._junction("OR")
            self._require(")")
            return inner
        if self._constant_kind():
            constant, operator = self._constant(), self._take()
            field, read = self._column()
            test = _comparison(field, _MIRRORED.get(operator, operator), constant)
        else:
            field, read = self._column()
            test = self._test(field)
        return lambda batch: test(read(batch))

    def _constant_kind(self) -> str | None:
        token = self._peek().upper()
        if token == "NULL" or (token in ("DATE", "TIMESTAMP", "TIME") and self._peek(1)[:1] == "'"):
            return token
        if token in ("TRUE", "FALSE"):
            return "BOOLEAN"
        if token.startswith("'"):
            return "STRING"
        return "NUMBER" if re.match(r"[-+]?\.?[0-9]", token) else None

    def _constant(self) -> Constant:
        kind = self._constant_kind()
        if not kind:
            raise self._unexpected()
        if kind in ("DATE", "TIMESTAMP", "TIME"):
            self._take()
        return Constant(kind, _unquoted(self._take()))

    def _column(self) -> tuple[pa.Field, Mask]:
        """A dotted name leads into a struct."""
        names = _unquoted(self._take()).split(".")
        while self._accept("."):
            names += _unquoted(self._take()).split(".")
        path = [find_field(self._schema, names[0])]
        for name in names[1:]:
            path.append(
                find_field(path[-1].type if pa.types.is_struct(path[-1].type) else (), name)
            )
        top, *inner = (field.name for field in path)
        self.columns.add(top)
        return path[-1], lambda batch: functools.reduce(pc.struct_field, inner, batch[top])

    def _test(self, field: pa.Field) -> _Test:
        if self._peek() in _OPERATORS:
            return _comparison(field, self._take(), self._constant())
        if self._accept("IS"):
            test: _Test = pc.is_valid if self._accept("NOT") else pc.is_null
            self._require("NULL")
            return test
        if self._accept("NOT"):
            return _negation(self._test(field))
        for word, rule in ("IN", self._in), ("BETWEEN", self._between), ("LIKE", self._like):
            if self._accept(word):
                return rule(field)
        return Membership(field, [Constant("BOOLEAN", "true")])

    def _in(self, field: pa.Field) -> _Test:
        self._require("(")
        constants = [self._constant()]
        while self._accept(","):
            constants.append(self._constant())
        self._require(")")
        return Membership(field, constants)

    def _between(self, field: pa.Field) -> _Test:
        low = _comparison(field, ">=", self._constant())
        self._require("AND")
        high = _comparison(field, "<=", self._constant())
        return lambda values: pc.and_kleene(low(values), high(values))

    def _like(self, field: pa.Field) -> _Test:
        if not pa.types.is_string(field.type):
            raise Error(f"where: LIKE takes a string, and {field.name} is of type {field.type}")
        pattern = self._constant().text
        regex = _like_pattern(pattern, self._constant().text if self._accept("ESCAPE") else None)
        return lambda values: pc.match_substring_regex(values, regex)
