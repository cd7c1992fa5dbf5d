"""Uploads in S3's aws-chunked encoding, with or without signatures and a trailing checksum."""

import base64
import hashlib
import hmac
import zlib

SIGNED = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
SIGNED_TRAILER = SIGNED + "-TRAILER"
UNSIGNED_TRAILER = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"


def crc32(content):
    return base64.b64encode(zlib.crc32(content).to_bytes(4, "big")).decode()


def _chain(credentials, headers):
    """Returns a function that signs the next link."""
    date, last = headers["x-amz-date"], headers["authorization"][-64:]
    scope = f"{date[:8]}/{credentials.region}/s3/aws4_request"
    key = f"AWS4{credentials.secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")

    def sign(kind, *contents):
        nonlocal last
        hashes = (hashlib.sha256(content).hexdigest() for content in contents)
        subject = "\n".join((f"AWS4-HMAC-SHA256-{kind}", date, scope, last, *hashes))
        last = hmac.digest(key, subject.encode(), "sha256").hex()
        return last

    return sign


def upload(port, credentials, target, content, form, extra=None):
    """The signed headers and the body of a PUT. `form` is its x-amz-content-sha256, or "hash"."""
    headers = {"host": f"127.0.0.1:{port}"} | (extra or {})
    if form != "hash":
        headers["x-amz-content-sha256"] = form
    if not form.startswith("STREAMING"):
        return credentials.sign("PUT", target, headers, content), content
    headers.setdefault("content-encoding", "aws-chunked")
    headers["x-amz-decoded-content-length"] = len(content)
    if form != SIGNED:
        headers["x-amz-trailer"] = "x-amz-checksum-crc32"
    headers = credentials.sign("PUT", target, headers)

    sign, body = _chain(credentials, headers), bytearray()
    for chunk in (*(content[at : at + 65536] for at in range(0, len(content), 65536)), b""):
        signature = f";chunk-signature={sign('PAYLOAD', b'', chunk)}" * (form != UNSIGNED_TRAILER)
        body += f"{len(chunk):x}{signature}\r\n".encode() + (chunk and chunk + b"\r\n")
    trailer = f"x-amz-checksum-crc32:{crc32(content)}".encode()
    if form != SIGNED:
        body += trailer + b"\r\n"
    if form == SIGNED_TRAILER:
        body += b"x-amz-trailer-signature:%s\r\n" % sign("TRAILER", trailer + b"\n").encode()
    return headers, bytes(body + b"\r\n")
