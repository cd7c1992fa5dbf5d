"""The requests that Hudi's Java reader sends through Hadoop S3A to open a metadata HFile.

The sequence is modelled on their source; no JVM runs here. Every reply is checked.
"""

READ_AHEAD = 64 * 1024  # fs.s3a.readahead.range


def _read(client, target, file, etag, start, end):
    headers = {"Range": f"bytes={start}-{end - 1}", "If-Match": etag}
    response = client.get(target, headers).ok(206)
    assert response.body == file.data[start:end]
    return response


def download(client, target, file):
    """Hudi 1.1 and later, for a file of up to 50 MiB. Returns the responses."""
    head = client.head(target).ok()
    return [head, _read(client, target, file, head.headers["etag"], 0, len(file.data))]


def seek(client, target, file, block_numbers=None):
    """Larger files, and Hudi 1.0. Without `block_numbers` it stops after the root index."""
    responses = [client.head(target).ok()]
    spans = [(file.trailer_offset, len(file.data)), (file.root_offset, file.trailer_offset)]
    if block_numbers is not None:
        blocks = (file.data_blocks[number] for number in sorted({0, *block_numbers}))
        spans += [(block.offset, block.offset + block.size) for block in blocks]
    position = limit = 0
    for start, end in spans:
        if not (position <= start and end <= limit):  # Else the open stream already has it.
            limit = min(max(end, start + READ_AHEAD), len(file.data))
            etag = responses[0].headers["etag"]
            responses.append(_read(client, target, file, etag, start, limit))
        position = end
    return responses
