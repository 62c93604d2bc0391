#pragma once

#include <optional>
#include <string>
#include <vector>

#include <openssl/ssl.h>

#include "tls/record/buffer_bio.h"
#include "tls/record/outlet.h"

namespace twostep::tls {

/// A path whose state the test sets.
struct FakePath final : PathProbe {
  std::optional<PathState> path_state() override {
    ++probes;
    return state;
  }

  std::optional<PathState> state;
  int probes = 0;
};

/// Plain BoringSSL at the other end of two buffers.
struct BoringPeer {
  SSL* use() {
    use_buffers(ssl.get(), in, out);
    return ssl.get();
  }

  bool write(std::string_view text) {
    return SSL_write(use(), text.data(), static_cast<int>(text.size())) > 0;
  }

  /// All that can be read now. Notes each record's size, and why reading stopped.
  std::string read() {
    std::string text;
    char record[16384];
    int size = 0;
    while ((size = SSL_read(use(), record, sizeof record)) > 0) {
      text.append(record, size);
      record_sizes.push_back(size);
    }
    read_error = SSL_get_error(ssl.get(), size);
    return text;
  }

  bssl::UniquePtr<SSL> ssl;
  Buffer in;
  Buffer out;
  std::vector<size_t> record_sizes;
  int read_error = SSL_ERROR_NONE;
};

}  // namespace twostep::tls
