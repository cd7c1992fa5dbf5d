/* What operators write: a clients file, a prices file, or one flag's value. */
#include "base/clock.h"
#include "base/units.h"
#include "meter/prices.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/auth_fixture.h"

void fuzz_seeds(void) {
    seed(BYTES("# who\r\n[etl]\r\naws_access_key_id = A\r\naws_secret_access_key = \"s\" ; why\r\n"
               "allow = lake/t, s3://logs/,\r\n  \"lake/a,b\"\r\nwrite = *\r\n"));
    seed(BYTES("[prices]\nget_per_1000 = 0.0004\nlist_per_1000=5e-3\nper_gb: 0 ; free\n"));
    seed(BYTES("1.5 MiB"));
    seed(BYTES("2ms"));
    seed(BYTES("1,000_000"));
    seed(BYTES("2013-05-24T00:00:01.25+05:30"));
}

static void read_as_value(struct bytes text) {
    struct err err = {0};
    uint64_t number, again;
    if (outcome(parse_size(text, &number, &err), &err))
        require(parse_size(bytes_str(exact_size(number).text), &again, &err) && again == number);
    if (outcome(parse_count(text, &number, &err), &err))
        require(parse_count(bytes_str(human_count(number).text), &again, &err) && again == number);
    outcome(parse_duration(text, &number, &err), &err);
    time_t seconds;
    parse_iso_time(text, &seconds);
}

void fuzz_one(struct bytes input) {
    read_as_value(input);
    struct err err = {0};
    struct prices prices;
    if (outcome(prices_parse(input, &prices, &err), &err))
        require(prices.get_per_1000 >= 0 && prices.per_gb >= 0);

    struct clients *clients = clients_from(input, &err);
    if (!outcome(clients, &err))
        return;
    const struct client *client = clients_find(clients, BYTES("A"));
    if (client)
        require(!client_may_read(client, "lake", "t/../u", &err));
    shared_release(&clients->shared);
}
