#include "tls/ech/keys.h"

#include <algorithm>
#include <utility>

#include <openssl/ssl.h>

#include "base/log.h"
#include "tls/base64.h"

namespace twostep::tls {

Result<std::shared_ptr<EchKeys>> EchKeys::load(const std::string& path) {
  const FileStamp stamp = FileStamp::of(path);
  return EchKeyFile::load(path).map([&](const EchKeyFile& file) {
    auto keys = std::make_shared<EchKeys>(file);
    keys->path_ = path;
    keys->stamp_ = stamp;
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
  const FileStamp stamp = FileStamp::of(path_);
  if (stamp == stamp_) return;
  const Result<EchKeyFile> file = EchKeyFile::load(path_);
  if (!file) {
    if (std::exchange(complaint_, file.error()) != file.error())
      log::warning("cannot reload the ECH key file; the old keys stay in use", {{"cause", complaint_}});
    return;
  }
  stamp_ = stamp;
  complaint_.clear();
  adopt(*file);
  log::info("ECH keys reloaded", {{"file", path_}, {"ech", base64(as_bytes(file->current().config_list()))}});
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
