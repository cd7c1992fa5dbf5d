"""Ways for an origin to misbehave, for `Origin.inject`.

A fault is a function of an `Exchange` that answers the call in place of the origin.
Those that change the range need the origin in memory: MinIO would refuse the signature.
"""

import re
import threading

from .s3 import error_reply


def error(status, code, headers=None):
    return lambda exchange: exchange.send(error_reply(status, code, headers))


internal_error = error(500, "InternalError")
slow_down = error(503, "SlowDown")
expired_token = error(400, "ExpiredToken")


def reset(exchange):
    exchange.close(reset=True)


def hang_up(exchange):
    exchange.close()


def stall(exchange):
    """Says nothing until the caller gives up."""
    exchange.wait()


def stall_midway(exchange):
    reply = exchange.reply()
    exchange.send(reply, stop_at=len(reply.body) // 2)
    if reply.body and exchange.call.method != "HEAD":
        exchange.wait()


def cut(exchange):
    """Closes the connection halfway through the body."""
    reply = exchange.reply()
    # A reply without a body stays whole. Unwarned, the caller could send its next call into the
    # closing connection, where the origin would never count it.
    reply.headers = reply.headers | {"connection": "close"}
    exchange.send(reply, stop_at=len(reply.body) // 2)
    exchange.close()


def drip(pieces=10, pause=0.02):
    """The right answer, slowly."""

    def fault(exchange):
        reply = exchange.reply()
        exchange.send(reply, chunk=len(reply.body) // pieces + 1, pause=pause)

    return fault


def delay(seconds):
    def fault(exchange):
        exchange.wait(seconds)
        exchange.send(exchange.reply())

    return fault


def ignore_range(exchange):
    """Sends the whole object with status 200."""
    exchange.call.headers.pop("range", None)
    exchange.send(exchange.reply())


def _other_range(move_first, move_last):
    def fault(exchange):
        reply = exchange.reply()
        if reply.status == 206:
            first, last, _ = map(int, re.findall(r"\d+", reply.headers["content-range"]))
            exchange.call.headers["range"] = f"bytes={first + move_first}-{last + move_last}"
            reply = exchange.reply()
        exchange.send(reply)

    return fault


# Both send other bytes than were asked for, and say so in Content-Range.
shift_range = _other_range(1, 1)
shorten_range = _other_range(0, -1)


def understate_length(exchange):
    """Content-Length and the body are one byte short of the range that Content-Range names."""
    reply = exchange.reply()
    if reply.status == 206:
        reply.body = reply.body[:-1]
        reply.headers["content-length"] = len(reply.body)
    exchange.send(reply)


def overstate_length(exchange):
    """Promises more than the range that Content-Range names, and pads the body to match."""
    reply = exchange.reply()
    if reply.status == 206:
        reply.body = bytes(reply.body) + b"padding"
        reply.headers["content-length"] = len(reply.body)
    exchange.send(reply)


def flip_bit(exchange):
    """Damages the middle of the body, which only a checksum can reveal."""
    reply = exchange.reply()
    if body := bytearray(bytes(reply.body)):
        body[len(body) // 2] ^= 1
        reply.body = body
    exchange.send(reply)


def overwrite(data, honour_conditions=True):
    """Replaces the object just before answering."""

    def fault(exchange):
        exchange.origin.put(exchange.call.path, data)
        if not honour_conditions:
            exchange.call.headers.pop("if-match", None)
        exchange.send(exchange.reply())

    return fault


def delete(exchange):
    """Deletes the object just before answering."""
    exchange.origin.delete(exchange.call.path)
    exchange.send(exchange.reply())


class Gate:
    """Holds calls until `open()`, then lets `fault` answer them, or sends what was true before."""

    def __init__(self, fault=None):
        self._fault = fault
        self._opened = threading.Event()
        self.held = []

    def open(self):
        self._opened.set()

    def __call__(self, exchange):
        reply = None if self._fault else exchange.reply()
        self.held.append(exchange.call)
        exchange.wait(until=self._opened.is_set)
        if self._fault:
            self._fault(exchange)
        else:
            exchange.send(reply)


# Faults that leave the objects as they are, by name.
TRANSIENT = {
    "500": internal_error,
    "503": slow_down,
    "expired-token": expired_token,
    "reset": reset,
    "hang-up": hang_up,
    "stall": stall,
    "stall-midway": stall_midway,
    "drip": drip(),
    "cut": cut,
    "ignore-range": ignore_range,
    "shift-range": shift_range,
    "shorten-range": shorten_range,
    "understate-length": understate_length,
    "overstate-length": overstate_length,
}
