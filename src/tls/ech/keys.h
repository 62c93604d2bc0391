#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/base.h>

#include "base/result.h"
#include "tls/cert/file_watch.h"
#include "tls/ech/key_file.h"

namespace twostep::tls {

/// The keys with which listeners decrypt hellos, kept in step with their file. Thread-safe.
class EchKeys {
 public:
  /// Blocks; the error names the file.
  static Result<std::shared_ptr<EchKeys>> load(const std::string& path);

  /// Keys that came from memory, and so never change.
  explicit EchKeys(const EchKeyFile& file);

  /// Makes `context` use these keys, and those that replace them.
  [[nodiscard]] bool install(SSL_CTX* context);

  /// Takes a canonical host.
  bool is_public_name(std::string_view host) const;

  /// Takes up a changed file, once it loads; until then the old keys serve. A handshake in progress keeps
  /// the keys with which it began. Blocks, and is called by one thread at a time.
  void refresh();

 private:
  void adopt(const EchKeyFile& file);

  FileWatch file_;

  mutable std::mutex mutex_;
  std::shared_ptr<SSL_ECH_KEYS> keys_;
  std::vector<std::string> public_names_;
  std::vector<std::shared_ptr<SSL_CTX>> contexts_;
};

}  // namespace twostep::tls
