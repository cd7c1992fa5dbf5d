openapi: 3.1.0
info:
  title: keyhole
  version: 0.2.0
  summary: Lookups in HFiles, and queries of Hudi tables and CSV datasets
  description: |
    A GET of an object is a lookup when it has a selector (`key`, `key64`, `prefix`, `prefix64`,
    `from` or `to`), and a GET of a table's base path is a table query when it has `hudi`. With
    `dataset` it is a query of the CSV files under the path. Any other read is plain S3, which this
    file does not describe.

    Values are percent-decoded, and `+` is a space. The schema of JSON Lines is given as an array
    with an item for each line. An answer is zstd-encoded when `Accept-Encoding` allows and it pays.
    After the headers, a failure closes the connection short of a complete body.
  license: {name: Apache License 2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:7430
security:
  - {}
  - sigv4: []

paths:
  /{bucket}/{path}:
    parameters:
      - $ref: "#/components/parameters/bucket"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/tag"
      - name: key
        in: query
        description: An exact key. Selectors combine as a union. For lookups, `locate` and `records`.
        schema: {type: array, items: {type: string}}
      - name: key64
        in: query
        description: The same in base64url.
        schema: {type: array, items: {type: string, contentEncoding: base64url}}
      - name: prefix
        in: query
        description: Keys that start with this; an empty one selects all. For lookups and `records`.
        schema: {type: array, items: {type: string}}
      - name: prefix64
        in: query
        description: The same in base64url.
        schema: {type: array, items: {type: string, contentEncoding: base64url}}
      - name: from
        in: query
        description: The first key of a range. For lookups and `records`.
        schema: {type: string}
      - name: to
        in: query
        description: The key before which that range ends.
        schema: {type: string}
      - name: format
        in: query
        description: >-
          `raw`, `blocks` and `plan` are for lookups, `hfile` for lookups and `records`, and `csv`
          for the other table queries and `rows`.
        schema: {type: string, enum: [jsonl, raw, blocks, hfile, plan, csv], default: jsonl}
      - name: codec
        in: query
        description: Of an `hfile` answer. By default `gz`, or `none` if a lookup's source has none.
        schema: {type: string, enum: [none, gz]}
      - name: offset
        in: query
        description: With `length`, the window of the object that is the HFile. For lookups.
        schema: {type: integer, minimum: 0}
      - name: length
        in: query
        description: The size of that window.
        schema: {type: integer, minimum: 1}
      - name: gap
        in: query
        description: This request's `--coalesce-gap`, which is a size, `off`, `cost` or `auto`.
        schema: {type: string, examples: [64KiB]}
      - name: max-span
        in: query
        description: This request's `--coalesce-max-span`.
        schema: {type: string, examples: [4MiB]}
      - name: hudi
        in: query
        description: The table query. A parameter of another query is an error.
        schema: {type: string, enum: [partitions, files, locate, records, sync]}
      - name: where
        in: query
        description: An SQL-like filter. For `partitions`, `files`, `records` and `rows`.
        schema: {type: string, examples: ["city = 'chennai' AND fare > 40"]}
      - name: partition
        in: query
        description: Only these partitions. For `files`, `locate` and `records` of the record index.
        schema: {type: array, items: {type: string}}
      - name: as-of
        in: query
        description: >-
          An instant or a time. `files` and `locate` with `candidates` look back to it; the other
          queries are refused if the table has a later commit.
        schema: {type: string, examples: ["20250131235959000", "2025-01-31"]}
      - name: commits
        in: query
        description: >-
          Refuse with 412 unless this is the SHA-256 of the times of the table's completed commits,
          in ascending order, each followed by a newline.
        schema: {type: string, pattern: "^[0-9a-f]{64}$"}
      - name: since
        in: query
        description: Only slices that got a file after this instant or time. For `files`.
        schema: {type: string}
      - name: stats
        in: query
        description: Column and partition statistics prune nothing. For `files` and `partitions`.
        schema: {type: string, enum: ["off"]}
      - name: column
        in: query
        description: A column with a secondary index, in place of keys. For `locate`.
        schema: {type: string}
      - name: value
        in: query
        description: A value of `column`.
        schema: {type: array, items: {type: string}}
      - name: missing
        in: query
        description: Also give a line, with null fields, for each absent key. For `locate`.
        schema: {type: boolean, default: false}
      - name: candidates
        in: query
        description: >-
          For `locate`. Where the record index is absent, lags, or is later than `as-of`, give the
          slices that may hold each key.
        schema: {type: boolean, default: false}
      - name: buckets
        in: query
        description: >-
          With `candidates`, the table has a simple bucket index of this many buckets. With `on`, the
          number of Spark's buckets, up to 4,096.
        schema: {type: integer, minimum: 1}
      - name: index
        in: query
        description: The index to read. Required for `records`.
        schema: {type: string, examples: [record_index, column_stats]}
      - name: stale
        in: query
        description: Answer from an index that lags, in place of 409.
        schema: {type: string, enum: [ok]}
      - name: validate
        in: query
        description: Also compare the metadata table with storage. For `sync`.
        schema: {type: boolean, default: false}
      - name: dataset
        in: query
        description: The dataset query. `schema` takes only `types`, `header` and `view`.
        schema: {type: string, enum: [rows, schema]}
      - name: types
        in: query
        description: Overrides inferred types. Like `columns` and `on`, it is one row of CSV.
        schema: {type: string, examples: ["x:string,y:double"]}
      - name: header
        in: query
        description: The name of one column, for a dataset whose header is in doubt without it.
        schema: {type: string}
      - name: view
        in: query
        description: The files as they were when `schema` gave this; 412 if that cannot be had.
        schema: {type: string}
      - name: columns
        in: query
        description: The columns of `rows`, in this order. It may be empty.
        schema: {type: string, examples: ["x,y,note"]}
      - name: guard
        in: query
        description: >-
          In `rows` as CSV, put `'` before text that a spreadsheet would run. The default is `on`,
          and `off` for a virtual object.
        schema: {type: string, enum: ["on", "off"]}
      - name: "on"
        in: query
        description: With `buckets` and `bucket`, the columns that Spark's hash is taken of.
        schema: {type: string, examples: ["x,y"]}
      - name: bucket
        in: query
        description: Only the rows of this bucket.
        schema: {type: integer, minimum: 0}
      - name: sorted
        in: query
        description: Whether that bucket is sorted by `on`, with nulls first.
        schema: {type: boolean, default: true}
    get:
      operationId: query
      summary: Look up keys in an HFile, or query a table or a dataset
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: queryWithKeys
      summary: The same, with up to a million keys in the body
      description: It needs `lookup` or `hudi`. Without either, a POST is an S3 write.
      parameters:
        - name: lookup
          in: query
          description: Marks a lookup. Its value does not matter.
          schema: {type: string}
      requestBody:
        description: At most 64 MiB.
        content:
          text/plain:
            schema: {type: string, description: One key a line. Any type but JSON is read as this.}
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                keys: {type: array, items: {type: string}}
                prefixes: {type: array, items: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}

  /{bucket}/{path}/@keyhole/{query}:
    get:
      operationId: getVirtualObject
      summary: An answer as an S3 object
      description: >-
        Any S3 client can GET, HEAD or range-read it. It is at most 64 MiB, is never
        content-encoded, and has a hash of itself as its ETag.
      parameters:
        - $ref: "#/components/parameters/bucket"
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/tag"
        - name: query
          in: path
          required: true
          description: The parameters of a lookup or a table query, as a query in which `+` is literal.
          schema: {type: string, examples: ["key=a&key=b", "hudi=files"]}
        - name: Range
          in: header
          schema: {type: string, examples: [bytes=0-99]}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "206":
          description: That part of the answer, with the same headers.
          content:
            "*/*": {}
        default: {$ref: "#/components/responses/Error"}

  /_keyhole/health:
    get:
      operationId: health
      summary: Whether this replica should get requests
      security: []
      responses:
        "200":
          description: It is serving. The origin is not asked.
          content:
            text/plain: {}
        "503":
          description: It has had SIGTERM.
          content:
            text/plain: {}

components:
  securitySchemes:
    sigv4:
      type: apiKey
      in: header
      name: Authorization
      description: AWS Signature Version 4 for the service `s3`. Required with `--clients`.

  parameters:
    bucket:
      name: bucket
      in: path
      required: true
      schema: {type: string}
    path:
      name: path
      in: path
      required: true
      description: An HFile's key, a table's base path or a dataset's prefix. Its slashes may be sent as `%2F`.
      schema: {type: string}
    tag:
      name: x-keyhole-tag
      in: header
      description: A label for this request in the ledger.
      schema: {type: string}

  responses:
    Answer:
      description: Every match, which may be none. Errors have the same headers of cost.
      headers:
        x-amz-request-id: {required: true, schema: {type: string}, description: The ledger's `id`.}
        x-keyhole-origin-request-id:
          {schema: {type: string}, description: "Only on an error that is passed on: the origin's own id."}
        x-keyhole-calls:
          description: Requests sent to the origin, retries included.
          required: true
          schema: &count {type: integer, minimum: 0}
        x-keyhole-bytes-transferred:
          description: Body bytes from the origin, or selected - cached + gap + ahead + index + wasted.
          required: true
          schema: *count
        x-keyhole-bytes-selected:
          {required: true, schema: *count, description: The stored size of the data blocks chosen.}
        x-keyhole-bytes-cached:
          {required: true, schema: *count, description: Selected bytes that needed no read.}
        x-keyhole-bytes-disk:
          {required: true, schema: *count, description: The cached bytes that came from disk.}
        x-keyhole-bytes-gap:
          {required: true, schema: *count, description: Bytes read only to join two ranges.}
        x-keyhole-bytes-ahead:
          {required: true, schema: *count, description: Bytes read for a later request.}
        x-keyhole-bytes-index:
          {required: true, schema: *count, description: Bytes read to find the data.}
        x-keyhole-bytes-wasted:
          {required: true, schema: *count, description: Bytes of failed and abandoned calls.}
        x-keyhole-blocks: {required: true, schema: *count, description: Data blocks chosen.}
        x-keyhole-object-size: {schema: *count, description: The size of the whole HFile.}
        x-keyhole-etag: {schema: {type: string}, description: The ETag of the HFile that answered.}
        x-keyhole-streamed:
          description: The answer is over 8 MiB, so only the ledger has the final figures.
          schema: {type: boolean}
        Age:
          description: Its age in seconds, if `--max-staleness` or `--stale-if-error` allowed it.
          schema: *count
        x-keyhole-keys-requested: {schema: *count, description: Exact keys asked for.}
        x-keyhole-keys-found: {schema: *count, description: Those of them that exist.}
        x-keyhole-hint: {schema: {type: string}, description: Why a key may have found nothing.}
        x-keyhole-source:
          description: Where a table's file names came from.
          schema: {type: string, enum: [metadata, metadata+timeline, listing]}
        x-keyhole-fallback-reason: {schema: {type: string}, description: Why storage was listed.}
        x-keyhole-instant: {schema: {type: string}, description: The snapshot's latest commit.}
        x-keyhole-commits: {schema: {type: string}, description: The `commits` of the snapshot.}
        x-keyhole-stale: {schema: {type: boolean}, description: An index that lags was used.}
        x-keyhole-in-sync: {schema: {type: boolean}, description: Whether `sync` found nothing.}
        x-keyhole-projection:
          description: A `stale` projection was used with newer logs on top.
          schema: {type: string, enum: [used, stale, disabled, none]}
        x-keyhole-projection-reason: {schema: {type: string}, description: Why it is disabled.}
        x-keyhole-partitions-pruned-by-value: &pruned
          description: What this step of `where` dropped.
          schema: *count
        x-keyhole-partitions-pruned-by-index: *pruned
        x-keyhole-partitions-pruned-by-stats: *pruned
        x-keyhole-slices-pruned-by-record-index: *pruned
        x-keyhole-slices-pruned-by-secondary-index: *pruned
        x-keyhole-slices-pruned-by-column-stats: *pruned
      content:
        application/x-ndjson:
          schema:
            type: array
            items:
              anyOf:
                - $ref: "#/components/schemas/Record"
                - $ref: "#/components/schemas/Partition"
                - $ref: "#/components/schemas/FileSlice"
                - $ref: "#/components/schemas/Location"
                - $ref: "#/components/schemas/Sync"
                - $ref: "#/components/schemas/Row"
        application/json:
          schema:
            oneOf:
              - $ref: "#/components/schemas/Plan"
              - $ref: "#/components/schemas/DatasetSchema"
        application/octet-stream:
          schema:
            description: >-
              For `raw`, each record as the big-endian 32-bit lengths of its key and value, the key
              and the value. For `hfile`, an HFile of the matching records.
        multipart/byteranges:
          schema: {description: "For `blocks`, the selected data blocks as they are stored."}
        text/csv:
          schema: {description: "A header and a row for each line, with `|` between log files."}
    Error:
      description: |
        S3's XML. The origin's 403, 404, 412 and 416 pass through.

        | Status | Code |
        |---|---|
        | 400 | `InvalidArgument` |
        | 403 | `AccessDenied`, `SignatureDoesNotMatch` and their kin |
        | 404 | `NoSuchKey`, `NoSuchBucket` |
        | 409 | `StaleIndex` |
        | 412 | `CommitsDiffer`, `PreconditionFailed` |
        | 413 | `LimitExceeded` |
        | 416 | `InvalidRange` |
        | 422 | `NotAnHFile`, `CorruptObject`, `UnsupportedFormat`, `MalformedCSV` |
        | 502 | `BadGateway`, `ObjectChanged` |
        | 503 | `SlowDown` |
        | 504 | `GatewayTimeout` |
      content:
        application/xml:
          schema: {$ref: "#/components/schemas/Error"}

  schemas:
    Record:
      description: A line of a lookup or of `records`. Bytes that are not UTF-8 come in Base64.
      type: object
      additionalProperties: false
      properties:
        key: {type: string}
        key_base64: &base64 {type: string, contentEncoding: base64}
        value: {description: "Decoded by the file's Avro schema, or text if it has none."}
        value_base64: *base64
      allOf:
        - &has_key {oneOf: [{required: [key]}, {required: [key_base64]}]}
        - oneOf: [{required: [value]}, {required: [value_base64]}]
    Partition:
      description: A line of `partitions`.
      type: object
      additionalProperties: false
      required: [partition]
      properties:
        partition: {type: string, description: Empty for an unpartitioned table.}
    FileSlice:
      description: A line of `files`.
      type: object
      additionalProperties: false
      required: &slice_fields [partition, file_id, instant, base_file, base_size, log_files]
      properties:
        partition: {type: string}
        file_id: {type: string}
        instant: {type: string}
        base_file: &base_file {type: [string, "null"], pattern: "^s3://"}
        base_size: &base_size {type: [integer, "null"]}
        log_files: &log_files
          description: In the order in which they apply.
          type: array
          items: {type: string, pattern: "^s3://"}
        bootstrap_file: &bootstrap_file
          description: The source file with the data columns of a bootstrapped base file.
          type: string
    Location:
      description: A line of `locate`. With `missing`, an absent key has a null `file_id`.
      type: object
      additionalProperties: false
      required: *slice_fields
      allOf: [*has_key]
      properties:
        key: {type: string}
        key_base64: *base64
        partition: {type: [string, "null"]}
        file_id: {type: [string, "null"]}
        certain: {type: boolean, description: "With `candidates`: false if the slice only may hold it."}
        instant: {type: [string, "null"]}
        base_file: *base_file
        base_size: *base_size
        log_files: *log_files
        bootstrap_file: *bootstrap_file
    Sync:
      description: >-
        The line of `sync`. `unsynced` has the instants that the metadata table lacks. The others have
        the files that storage lacks, that only storage has, and that differ in size.
      type: object
      additionalProperties: false
      required: [unsynced]
      properties:
        unsynced: &names {type: array, items: {type: string}}
        missing: *names
        extra: *names
        resized: *names
    Row:
      description: A row of a dataset, by column name.
      type: object
      additionalProperties: {type: [string, number, boolean, "null"]}
    DatasetSchema:
      type: object
      additionalProperties: false
      required: [columns, files, size, view, projections]
      properties:
        columns:
          type: array
          items:
            type: object
            required: [name, type]
            properties:
              name: {type: string}
              type: {type: string, enum: [bigint, double, boolean, date, timestamp, string]}
        files: *count
        size: *count
        view: {type: string}
        projections:
          description: Those that would serve now. Each has `by`, or `on` and `buckets`.
          type: array
          items:
            type: object
            required: [state]
            properties:
              by: {type: array, items: {type: string}}
              "on": {type: array, items: {type: string}}
              buckets: {type: integer, minimum: 1}
              state: {type: string, enum: [fresh, stale]}
    Plan:
      description: For `plan`, the blocks chosen and the reads that would fetch them now.
      type: object
      additionalProperties: false
      required: [blocks, reads]
      properties:
        blocks: &ranges
          type: array
          items: {description: Offset and size., type: array, items: *count, minItems: 2, maxItems: 2}
        reads: *ranges
    Error:
      type: object
      xml: {name: Error}
      required: [Code, Message]
      properties:
        Code: {type: string}
        Message: {type: string, description: The cause and the remedy.}
        Resource: {type: string}
        RequestId: {type: string}
