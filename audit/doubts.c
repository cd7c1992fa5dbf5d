#include "audit/doubts.h"

const struct doubt_text doubt_texts[] = {
    [DOUBT_DENIED_OWNER] = {"access-denied",
                            "AccessDenied, counted as billed. It is free from outside the bucket's "
                            "organization, which the log does not name."},
    [DOUBT_DENIED_ORGANIZATION] = {"access-denied-other-account",
                                   "AccessDenied from another account, counted as free. It is "
                                   "billed if that account is in the bucket's organization."},
    [DOUBT_ERROR_CODE] =
        {"error-code",
         "Errors whose code is missing or not known, counted as billed. Some codes are free."},
    [DOUBT_STATUS] = {"status", "Requests without a status, counted as successes."},
    [DOUBT_BYTES] = {"bytes", "Requests whose bytes were not logged, counted without any."},
    [DOUBT_OPERATION] =
        {"operation",
         "Operations with no known price, counted as $0. The breakdown by operation names them."},
    [DOUBT_SELECT] =
        {"select-scan",
         "S3 Select, counted without the bytes that it scanned, which are not logged."},
    [DOUBT_RESTORE] = {"restore", "Restores, counted as writes. Their price depends on the class "
                                  "and speed, which are not logged."},
    [DOUBT_BATCH_DELETE] =
        {"batch-delete",
         "Batch deletes, counted as free like other deletes. No source confirms that."},
    [DOUBT_COPY_SOURCE] = {"copy-source",
                           "The source side of copies, counted as free. No source confirms that."},
    [DOUBT_NOT_MODIFIED] = {"not-modified",
                            "304 Not Modified, counted as billed. No source confirms that."},
    [DOUBT_FEES] = {"fees", "Lifecycle transitions and S3 Select, counted without S3's fees, since "
                            "the prices are another store's."},
    [DOUBT_WRITE_PRICE] = {"write-price",
                           "Writes, counted as $0 because the prices file has no put_per_1000."},
    [DOUBT_OTHER_STORE] = {"other-store", "Requests to another store than the prices are for: give "
                                          "--prices gcs or --prices s3-express."},
};

void record_fit_to_prices(struct log_record *record, const struct prices *prices) {
    struct totals *totals = &record->totals;
    const struct tally *tally = &totals->tally;
    if (totals->fees > 0 && prices->store != STORE_S3) {
        totals->fees = 0;
        record_doubt(record, DOUBT_FEES);
    }
    if (prices->lacks_put && tally->calls_by_kind[CALL_WRITE] > tally->free_calls[CALL_WRITE])
        record_doubt(record, DOUBT_WRITE_PRICE);
    if (record->store != STORE_S3 && record->store != prices->store)
        record_doubt(record, DOUBT_OTHER_STORE);
}
