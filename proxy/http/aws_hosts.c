#include "proxy/http/aws_hosts.h"

struct aws_partition {
    const char *region_prefix;
    const char *ending;
    const char *dual_stack_ending; /* For STS. S3 had dual-stack names before these existed. */
};

/* From partitions.json of the AWS SDKs. The last takes every other region, GovCloud's too. */
static const struct aws_partition partitions[] = {
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws"},
};

static bool region_starts_with(const char *region, const char *prefix) {
    return bytes_starts_with(bytes_str(region), bytes_str(prefix));
}

static const struct aws_partition *partition_of(const char *region) {
    const struct aws_partition *partition = partitions;
    while (!region_starts_with(region, partition->region_prefix))
        partition++;
    return partition;
}

const char *aws_s3_host(struct arena *arena, const char *region, struct aws_variant variant) {
    return arena_printf(arena, "s3%s%s.%s.%s", variant.fips ? "-fips" : "",
                        variant.dual_stack ? ".dualstack" : "", region,
                        partition_of(region)->ending);
}

const char *aws_sts_host(struct arena *arena, const char *region, struct aws_variant variant) {
    const struct aws_partition *partition = partition_of(region);
    bool is_fips_anyway = region_starts_with(region, "us-gov-") && !variant.dual_stack;
    return arena_printf(arena, "sts%s.%s.%s", variant.fips && !is_fips_anyway ? "-fips" : "",
                        region,
                        variant.dual_stack ? partition->dual_stack_ending : partition->ending);
}

bool aws_has_fips_s3(const char *region) {
    return !region_starts_with(region, "cn-");
}

static bool is_ending(struct bytes name) {
    for (size_t i = 0; i < COUNT_OF(partitions); i++)
        if (bytes_is(name, partitions[i].ending))
            return true;
    return false;
}

bool is_aws_host(struct bytes host) {
    while (host.len && !is_ending(host))
        bytes_split(&host, '.');
    return host.len > 0;
}

bool is_regional_s3_host(struct bytes host) {
    if (!bytes_strip(&host, BYTES("s3.")))
        return false;
    if (bytes_is(host, "amazonaws.com"))
        return true;
    bytes_split(&host, '.');
    return is_ending(host);
}
