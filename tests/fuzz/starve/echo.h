/* An origin on loopback that accepts any write, and answers with what it received: the request
 * line, the headers and a hash of the body. So a write that lost anything gets another answer. */
#pragma once

/* It runs until the process ends. Returns its port, or 0. */
unsigned echo_start(void);
