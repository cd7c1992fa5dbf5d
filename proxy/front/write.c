#include "proxy/front/write.h"

bool write_accept(struct request *request, struct err *err) {
    return err_set_s3(err, ERR_REFUSED, 405, "MethodNotAllowed",
                      "keyhole only reads, so it refuses this %s; a POST of keys needs ?lookup",
                      request->method);
}
