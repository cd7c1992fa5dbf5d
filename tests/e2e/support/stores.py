"""Places that hold objects. Paths are "bucket/key"; a bucket appears with its first object.

Each has `location` (the value for --origin), `env` (its credentials), `put`, `put_tree`, `delete`.
"""

import subprocess
from pathlib import Path

from .client import Client, url
from .needs import program
from .process import environment, free_port, is_listening, wait_until
from .signing import Credentials

ORIGIN_CREDENTIALS = Credentials("origin-key-id", "origin-secret-for-tests")


class Store:
    env = ORIGIN_CREDENTIALS.env

    def put_tree(self, prefix, folder):
        """Stores every file under `folder` as `prefix`/its relative path."""
        for file in sorted(Path(folder).rglob("*")):
            if file.is_file():
                self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())


class Folder(Store):
    """A folder whose subfolders are buckets."""

    def __init__(self, location):
        self.location = Path(location)
        self.location.mkdir(parents=True, exist_ok=True)

    def put(self, path, data):
        file = self.location / path
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self.location / ".unfinished"
        unfinished.write_bytes(data)
        unfinished.replace(file)

    def delete(self, path):
        (self.location / path).unlink()


class Minio(Store):
    """A real MinIO server on loopback. `client` signs for it."""

    def __init__(self, folder, more_settings=None):
        self.client = Client(free_port(), ORIGIN_CREDENTIALS)
        self.location = self.client.url
        self._buckets = set()
        settings = {
            "HOME": folder,
            "MINIO_ROOT_USER": ORIGIN_CREDENTIALS.key_id,
            "MINIO_ROOT_PASSWORD": ORIGIN_CREDENTIALS.secret,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CI_CD": "1",  # Otherwise it reserves gigabytes at start.
        }
        address = f"127.0.0.1:{self.client.port}"
        self._log = Path(folder, "log")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program("minio"), "server", "--address", address, Path(folder, "data")],
                env=environment(settings | (more_settings or {})),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        try:
            wait_until(self._is_ready, "MinIO to start", timeout=60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        return is_listening(self.client.port) and self.client.get("/").status == 200

    def create_bucket(self, bucket):
        if bucket not in self._buckets:
            # MinIO now and then brings back a bucket that clear() has deleted.
            if self.client.request("PUT", f"/{bucket}", body=b"").status == 409:
                self.client.request("DELETE", f"/{bucket}", {"x-minio-force-delete": "true"})
                self.client.request("PUT", f"/{bucket}", body=b"")
            self.client.head(f"/{bucket}").ok()
            self._buckets.add(bucket)

    def put(self, path, data, headers=None):
        self.create_bucket(path.partition("/")[0])
        return self.client.request("PUT", url(path), headers, data).ok()

    def delete(self, path):
        self.client.request("DELETE", url(path)).ok(204)

    def clear(self):
        for name in self.client.get("/").ok().xml.iter("Name"):
            self.client.request("DELETE", f"/{name.text}", {"x-minio-force-delete": "true"}).ok(204)
        self._buckets.clear()


def multipart_upload(client, target, bodies):
    """Yields the response to each step, which must have succeeded for the next to be taken."""
    yield (started := client.post(f"{target}?uploads", b""))
    upload, parts = f"{target}?uploadId={started.xml.findtext('UploadId')}", ""
    for number, body in enumerate(bodies, 1):
        yield (part := client.request("PUT", f"{upload}&partNumber={number}", body=body))
        parts += (
            f"<Part><PartNumber>{number}</PartNumber><ETag>{part.headers['etag']}</ETag></Part>"
        )
    yield client.post(upload, f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>")
