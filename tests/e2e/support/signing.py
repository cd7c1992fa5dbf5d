"""Signature Version 4 in its header form, for request targets that are sent verbatim."""

import hashlib
import hmac
import time
from dataclasses import dataclass
from urllib.parse import quote, unquote_to_bytes


def _recode(text, safe=""):
    return quote(unquote_to_bytes(text), safe=safe)


def _canonical_target(target):
    path, _, query = target.partition("?")
    parts = (part.replace("+", " ").partition("=") for part in query.split("&") if part)
    pairs = sorted((_recode(name), _recode(value)) for name, _, value in parts)
    return _recode(path, "/") + "\n" + "&".join(f"{name}={value}" for name, value in pairs)


@dataclass(frozen=True)
class Credentials:
    key_id: str
    secret: str
    region: str = "us-east-1"

    @property
    def env(self):
        return {
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": self.region,
        }

    def write_clients_file(self, path, allow):
        """Writes a file for --clients that has this client alone, and returns its path."""
        keys = f"aws_access_key_id = {self.key_id}\naws_secret_access_key = {self.secret}"
        path.write_text(f"[{self.key_id}]\n{keys}\nallow = {allow}\n")
        return path

    def sign(self, method, target, headers, body=b""):
        """Returns `headers`, whose names are in lower case, with a signature over them all."""
        headers = {
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            **headers,
        }
        names = sorted(headers)
        lines = [method, _canonical_target(target)]
        lines += [f"{name}:{' '.join(str(headers[name]).split())}" for name in names]
        lines += ["", ";".join(names), headers["x-amz-content-sha256"]]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()

        scope = f"{headers['x-amz-date'][:8]}/{self.region}/s3/aws4_request"
        subject = f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"
        key = f"AWS4{self.secret}".encode()
        for part in (*scope.split("/"), subject):
            key = hmac.digest(key, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.key_id}/{scope},"
            f"SignedHeaders={';'.join(names)},Signature={key.hex()}"
        )
        return headers
