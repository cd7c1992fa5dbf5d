/* What one request did with one object. */
#pragma once

#include "audit/logs/record.h"

struct visit {
    const struct log_record *record;
    const struct logged_round *rounds; /* At least one, in the order in which they ran. */
    size_t count;
    size_t end; /* Where the next visit starts among the record's rounds. */
};

/* Brings each object's rounds together. */
void record_group_rounds(struct log_record *record);

/* After that, each visit in turn. Start `*visit` zeroed. */
bool record_next_visit(const struct log_record *record, struct visit *visit);

uint64_t visit_object_size(const struct visit *visit); /* UINT64_MAX if unknown. */

/* Its reads, as far as rounds show them: without requests, retries or what was sent. */
struct totals visit_totals(const struct visit *visit);

/* The bytes of `a` that `b` holds too. */
uint64_t ranges_size_shared(const struct ranges *a, const struct ranges *b);
