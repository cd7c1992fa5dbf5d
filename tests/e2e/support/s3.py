"""S3's answers to reads, listings and simple writes, from objects in memory."""

import hashlib
import re
import time
from dataclasses import dataclass, field
from email.utils import formatdate, parsedate_to_datetime
from urllib.parse import quote_plus
from xml.sax.saxutils import escape

from .stores import Store


@dataclass
class Reply:
    """`headers` has lower-case names; Content-Length is the body's unless it is among them."""

    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""


class Pattern:
    """Stands in for `bytes` of any size: a repeating sequence that takes no memory."""

    UNIT = hashlib.shake_128(b"keyhole").digest(65521)

    def __init__(self, size, start=0):
        self.size, self.start = size, start

    def __len__(self):
        return self.size

    def __getitem__(self, span):
        start, stop, _ = span.indices(self.size)
        return Pattern(max(0, stop - start), self.start + start)

    def __bytes__(self):
        skip = self.start % len(self.UNIT)
        return (self.UNIT * ((skip + self.size) // len(self.UNIT) + 1))[skip : skip + self.size]


@dataclass(frozen=True)
class Object:
    data: bytes
    etag: str
    modified: int
    headers: dict


def _element(name, content):
    """`content` is text, or a list of (name, content) pairs."""
    if isinstance(content, list):
        return f"<{name}>{''.join(_element(*child) for child in content)}</{name}>"
    return f"<{name}>{escape(str(content))}</{name}>"


def xml_reply(status, name, content):
    body = '<?xml version="1.0" encoding="UTF-8"?>\n' + _element(name, content)
    return Reply(status, {"content-type": "application/xml"}, body.encode())


def error_reply(status, code, headers=None):
    reply = xml_reply(status, "Error", [("Code", code), ("Message", f"The origin says {code}.")])
    reply.headers |= headers or {}
    return reply


def _timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(seconds))


def _is_current(stored, headers, etag_name, date_name):
    """Whether the client has this version, by ETag or else by date; None if it does not say."""
    if etag_name in headers:
        tags = {tag.strip().strip('"') for tag in headers[etag_name].split(",")}
        return bool(tags & {"*", stored.etag.strip('"')})
    if date_name in headers:
        return stored.modified <= parsedate_to_datetime(headers[date_name]).timestamp()
    return None


def _span(header, size):
    """The half-open range that a Range header asks for, or None if S3 would ignore it."""
    match = re.fullmatch(r"bytes=(\d*)-(\d*)", header)
    first, last = match.groups() if match else ("", "")
    if not first:
        return (max(0, size - int(last)), size) if last else None
    if not last:
        return int(first), size
    return (int(first), min(size, int(last) + 1)) if int(first) <= int(last) else None


def _read(stored, headers):
    described = {"etag": stored.etag, "last-modified": formatdate(stored.modified, usegmt=True)}
    if _is_current(stored, headers, "if-match", "if-unmodified-since") is False:
        return error_reply(412, "PreconditionFailed")
    if _is_current(stored, headers, "if-none-match", "if-modified-since"):
        return Reply(304, described)
    described |= {"accept-ranges": "bytes", "content-type": "binary/octet-stream"} | stored.headers
    size = len(stored.data)
    span = _span(headers.get("range", ""), size)
    if span is None:
        return Reply(200, described, stored.data)
    start, end = span
    if start >= end:
        return error_reply(416, "InvalidRange", {"content-range": f"bytes */{size}"})
    described["content-range"] = f"bytes {start}-{end - 1}/{size}"
    return Reply(206, described, stored.data[start:end])


class MemoryStore(Store):
    def __init__(self):
        self.objects = {}
        self.buckets = set()
        self.page_size = 1000

    def put(self, path, data, headers=None):
        digest = hashlib.md5(data if isinstance(data, bytes) else b"%d" % len(data)).hexdigest()
        self.buckets.add(path.partition("/")[0])
        self.objects[path] = Object(data, f'"{digest}"', int(time.time()), headers or {})

    def delete(self, path):
        self.objects.pop(path, None)

    def answer(self, call):
        bucket, _, key = call.path.partition("/")
        if not bucket:
            return self._list_buckets()
        if bucket not in self.buckets:
            return error_reply(404, "NoSuchBucket")
        if call.method == "PUT":
            self.put(call.path, call.body)
            return Reply(200, {"etag": self.objects[call.path].etag})
        if call.method == "DELETE":
            self.delete(call.path)
            return Reply(204)
        if call.method not in ("GET", "HEAD"):
            return error_reply(501, "NotImplemented")
        if key:
            stored = self.objects.get(call.path)
            return _read(stored, call.headers) if stored else error_reply(404, "NoSuchKey")
        if "location" in call.query:
            return xml_reply(200, "LocationConstraint", "")
        return self._list(bucket, call.query)

    def _list_buckets(self):
        buckets = [
            ("Bucket", [("Name", name), ("CreationDate", _timestamp(0))])
            for name in sorted(self.buckets)
        ]
        return xml_reply(200, "ListAllMyBucketsResult", [("Buckets", buckets)])

    def _entries(self, bucket, prefix, delimiter):
        """Maps each key to its object, and each common prefix to None."""
        entries, start = {}, f"{bucket}/{prefix}"
        for path, stored in list(self.objects.items()):
            if path.startswith(start):
                rest = path[len(start) :]
                if delimiter and delimiter in rest:
                    entries[prefix + rest.partition(delimiter)[0] + delimiter] = None
                else:
                    entries[prefix + rest] = stored
        return entries

    def _list(self, bucket, query):
        prefix = query.get("prefix", "")
        entries = self._entries(bucket, prefix, query.get("delimiter"))
        # Like S3's, the tokens hold characters that need escaping.
        after = bytes.fromhex(query.get("continuation-token", "").removeprefix("+/=")).decode()
        after = after or query.get("start-after") or query.get("marker", "")
        names = sorted(name for name in entries if name > after)
        page = names[: min(int(query.get("max-keys", 1000)), self.page_size)]
        truncated = 0 < len(page) < len(names)
        encoded = query.get("encoding-type") == "url"

        def spell(name):
            return quote_plus(name, safe="/") if encoded else name

        result = [("Name", bucket), ("Prefix", spell(prefix)), ("KeyCount", len(page))]
        result += [("IsTruncated", str(truncated).lower())] + [("EncodingType", "url")] * encoded
        if truncated and query.get("list-type") == "2":
            result.append(("NextContinuationToken", "+/=" + page[-1].encode().hex()))
        elif truncated:
            result.append(("NextMarker", spell(page[-1])))
        for name in page:
            if stored := entries[name]:
                facts = [("Key", spell(name)), ("LastModified", _timestamp(stored.modified))]
                facts += [("ETag", stored.etag), ("Size", len(stored.data))]
                result.append(("Contents", facts))
        result += [("CommonPrefixes", [("Prefix", spell(n))]) for n in page if not entries[n]]
        return xml_reply(200, "ListBucketResult", result)
