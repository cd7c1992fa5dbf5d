#include "tests/unit/support/auth_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/encode.h"
#include "tests/unit/support/check.h"

struct clients *clients_from(struct bytes content, struct err *err) {
    int fd = memfd_create("clients", 0);
    assert_int_equal(write(fd, content.ptr, content.len), content.len);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct clients *clients = clients_load(path, err);
    close(fd);
    return clients;
}

int auth_setup(void **state) {
    static struct auth_fixture f;
    f = (struct auth_fixture){0};
    f.signer = signer_new(&f.err);
    f.clients = clients_from(BYTES("[example]\naws_access_key_id=" EXAMPLE_KEY_ID
                                   "\naws_secret_access_key=" EXAMPLE_SECRET "\nallow=*"),
                             &f.err);
    assert_ok(f.signer && f.clients, &f.err);
    *state = &f;
    return 0;
}

int auth_teardown(void **state) {
    struct auth_fixture *f = *state;
    signer_free(f->signer);
    shared_release(&f->clients->shared);
    arena_free(&f->arena);
    return 0;
}

void auth_request(struct auth_fixture *f, const char *method, const char *target,
                  const char *headers) {
    struct bytes sent = arena_bytes(&f->arena, bytes_str(target)), query = sent;
    struct bytes encoded = bytes_split(&query, '?');
    uint8_t *path = arena_alloc(&f->arena, encoded.len + 1, 1);
    f->query = f->headers = (struct params){0};
    f->request = (struct signed_request){
        .method = method,
        .path = bytes_of(path, percent_decode(path, encoded, false)),
        .query = &f->query,
        .headers = &f->headers,
        .target = sent,
    };
    assert_true(params_parse_query(&f->query, &f->arena, query, true));
    for (struct bytes rest = bytes_str(headers); rest.len;) {
        struct bytes value = bytes_split(&rest, '\n'), name = bytes_split(&value, ':');
        assert_true(params_add(&f->headers, &f->arena, name, value));
    }
    err_clear(&f->err);
}
