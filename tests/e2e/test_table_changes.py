"""A table whose configuration changes while a proxy is serving it."""

from support import tables

INDEX = "secondary_index_merchant_idx"


def test_an_index_that_is_created_later_is_found(serve, folder):
    """Hudi's CREATE INDEX rewrites the properties, and then completes an instant."""
    base = folder.location / "lake/t"
    tables.unzip("cow_v9_txns_complex_key", base)
    properties = base / ".hoodie/hoodie.properties"
    instant = max((base / ".hoodie/timeline").glob("*_*.indexing"))
    after = {path: path.read_bytes() for path in (properties, instant)}
    properties.write_text(properties.read_text().replace(f",{INDEX}", ""))
    instant.unlink()

    proxy, target = serve(folder), f"/lake/t?hudi=records&index={INDEX}&prefix="
    proxy.get(target).refused(400, "InvalidArgument", "has no index")
    for path, content in after.items():
        path.write_bytes(content)
    assert proxy.get(target).ok().lines() == serve(folder).get(target).ok().lines() != []
