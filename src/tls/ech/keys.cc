#include "tls/ech/keys.h"

#include <algorithm>
#include <utility>

#include <openssl/ssl.h>

#include "base/log.h"
#include "tls/base64.h"

namespace twostep::tls {

Result<std::shared_ptr<EchKeys>> EchKeys::load(const std::string& path) {
  FileWatch watch(path, EchKeyFile::kMaxSize);
  return EchKeyFile::load(path).map([&](const EchKeyFile& file) {
    auto keys = std::make_shared<EchKeys>(file);
    keys->file_ = std::move(watch);
    return keys;
  });
}

EchKeys::EchKeys(const EchKeyFile& file) { adopt(file); }

bool EchKeys::install(SSL_CTX* context) {
  const std::scoped_lock lock(mutex_);
  contexts_.emplace_back(bssl::UpRef(context));
  return keys_ != nullptr && SSL_CTX_set1_ech_keys(context, keys_.get());
}

bool EchKeys::is_public_name(std::string_view host) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(public_names_, host) > 0;
}

void EchKeys::refresh() {
  file_.poll([this](std::string_view text) {
    return EchKeyFile::parse(text, file_.path()).map([this](const EchKeyFile& file) {
      adopt(file);
      log::info("ECH keys reloaded",
                {{"file", file_.path()}, {"ech", base64(as_bytes(file.current().config_list()))}});
    });
  });
}

void EchKeys::adopt(const EchKeyFile& file) {
  std::shared_ptr<SSL_ECH_KEYS> keys = file.for_library();
  if (keys == nullptr) return;  // It has taken them once, so memory has run out.
  const std::scoped_lock lock(mutex_);
  keys_ = std::move(keys);
  public_names_ = file.public_names();
  // Unlike other settings, this one may change while other threads use the context.
  for (const auto& context : contexts_) SSL_CTX_set1_ech_keys(context.get(), keys_.get());
}

}  // namespace twostep::tls
