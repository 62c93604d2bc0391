#include "tls/record/buffer_bio.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <openssl/bio.h>

namespace twostep::tls {
namespace {

int read_from_buffer(BIO* bio, char* out, int wanted) {
  auto* buffer = static_cast<Buffer*>(BIO_get_data(bio));
  BIO_clear_retry_flags(bio);
  if (buffer == nullptr || buffer->empty()) {
    BIO_set_retry_read(bio);
    return -1;
  }
  const size_t count = std::min(buffer->size(), static_cast<size_t>(wanted));
  std::memcpy(out, buffer->bytes().data(), count);
  buffer->consume(count);
  return static_cast<int>(count);
}

int write_to_buffer(BIO* bio, const char* data, int size) {
  static_cast<Buffer*>(BIO_get_data(bio))->append(std::string_view(data, size));
  return size;
}

long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

BIO* new_buffer_bio() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffer");
    if (method == nullptr) std::abort();
    BIO_meth_set_read(method, read_from_buffer);
    BIO_meth_set_write(method, write_to_buffer);
    BIO_meth_set_ctrl(method, control);
    return method;
  }();
  BIO* bio = BIO_new(kMethod);
  if (bio == nullptr) std::abort();  // Out of memory, which ends the process as it does for `new`.
  BIO_set_init(bio, 1);
  return bio;
}

void point_at(SSL* ssl, Buffer* in, Buffer* out) {
  if (SSL_get_rbio(ssl) == nullptr) SSL_set_bio(ssl, new_buffer_bio(), new_buffer_bio());
  BIO_set_data(SSL_get_rbio(ssl), in);
  BIO_set_data(SSL_get_wbio(ssl), out);
}

}  // namespace

void use_buffers(SSL* ssl, Buffer& in, Buffer& out) { point_at(ssl, &in, &out); }

void use_output(SSL* ssl, Buffer& out) { point_at(ssl, nullptr, &out); }

}  // namespace twostep::tls
