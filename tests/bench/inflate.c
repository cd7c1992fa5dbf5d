/* The floor for a scan: inflates the gzip members on stdin with ISA-L and nothing else, and
 * prints the CPU seconds and the bytes that came out. */
#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <time.h>

static uint8_t stored[256 << 20];
static uint8_t plain[4 << 20];
static struct inflate_state state;

int main(void) {
    size_t length = fread(stored, 1, sizeof stored, stdin);
    size_t produced = 0;
    clock_t began = clock();
    for (uint8_t *member = stored; member < stored + length; member = state.next_in) {
        isal_inflate_init(&state);
        state.crc_flag = ISAL_GZIP;
        state.next_in = member;
        state.avail_in = (uint32_t)(stored + length - member);
        state.next_out = plain;
        state.avail_out = sizeof plain;
        if (isal_inflate_stateless(&state) != ISAL_DECOMP_OK)
            return 1;
        produced += state.total_out;
    }
    printf("%f %zu\n", (double)(clock() - began) / CLOCKS_PER_SEC, produced);
    return 0;
}
