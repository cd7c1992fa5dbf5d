"""The objects that most cases read, and the proxy and peers that serve them."""

import struct

from support.proxy import Proxy
from support.samples import MIB, record_index
from support.stores import Folder

from .load import cpu_per_request
from .peers import Nginx

METADATA = "lake/t/.hoodie/metadata/files"


def hudi_default_file(size=48 * MIB):
    """A record index of about `size` bytes, in gzip blocks of 1 MiB."""
    count = 100_000
    for _ in range(2):  # Larger files compress less well, so one estimate is not enough.
        count = int(count * size / len(record_index(count, "1MiB").data))
    return record_index(count, "1MiB")


def raw(records):
    """The body of a `format=raw` answer."""
    return b"".join(struct.pack(">II", len(k), len(v)) + k + v for k, v in records)


def fast_origin(bench, objects, authority=None):
    """nginx serving `objects`, a mapping from path to bytes; over TLS if given an authority."""
    folder = Folder(bench.folder / "origin")
    for path, data in objects.items():
        folder.put(path, data)
    return bench.enter(Nginx.origin(folder.location, authority))


def one_loop(bench, origin, *flags, **options):
    """keyhole with one event loop, as nginx has one worker, and a cache that outlasts the case."""
    return bench.enter(Proxy(origin, "--threads", 1, "--cache-ttl", "60m", *flags, **options))


def nginx_caches(bench, origin, probes):
    """Measures of nginx with and without sendfile, for `alternate`."""
    return {
        name: cpu_per_request(bench, bench.enter(Nginx.cache(origin, sendfile)), probes)
        for name, sendfile in (("nginx", False), ("nginx with sendfile", True))
    }


def best_peer(results):
    """The name and series of the peer that took least overall."""
    peers = {name: series for name, series in results.items() if not name.startswith("keyhole")}
    return min(peers.items(), key=lambda item: sum(item[1]))
