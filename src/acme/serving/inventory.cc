#include "acme/serving/inventory.h"

#include <algorithm>

namespace twostep::acme {

Result<std::shared_ptr<Inventory>> Inventory::open(Options options,
                                                   const std::shared_ptr<Inventory>& earlier) {
  return Storage(options.settings).check_format().map([&] {
    if (earlier && earlier->options_ == options) return earlier;
    return std::make_shared<Inventory>(std::move(options), earlier.get());
  });
}

Inventory::Inventory(Options options, const Inventory* earlier)
    : options_(std::move(options)),
      storage_(options_.settings),
      board_(earlier != nullptr ? earlier->board_ : std::make_shared<Board>()) {
  for (const Subject& subject : subjects()) {
    for (const std::string& name : subject.names) positions_[name] = entries_.size();
    if (subject.is_addresses()) positions_[""] = entries_.size();
    tls::CredentialPtr credential = storage_.read_certificate(subject, WallClock::now()).value_or(nullptr);
    if (credential == nullptr && earlier != nullptr)
      credential = earlier->credential_of(subject.is_addresses() ? "" : subject.label());
    entries_.push_back({std::move(credential)});
  }
  if (settings().ask.empty()) return;

  const std::string folder = storage_.certificate_folder();
  std::shared_ptr<tls::CertificateDirectory> stored = earlier != nullptr ? earlier->directory() : nullptr;
  if (stored == nullptr || stored->path() != folder || stored->cache_size() != options_.cache_size)
    stored =
        std::make_shared<tls::CertificateDirectory>(folder, options_.cache_size, tls::FileRole::kManaged);
  demand_ = std::make_unique<Demand>(std::move(stored), *board_);
}

tls::CredentialPtr Inventory::credential_of(std::string_view name) const {
  const auto position = positions_.find(name);
  if (position == positions_.end()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return entries_[position->second].credential;
}

tls::Lookup Inventory::find(std::string_view host, WallTime now, const std::function<void()>& wake) {
  if (tls::CredentialPtr credential = credential_of(host)) return {.credential = std::move(credential)};
  if (!host.empty() && positions_.contains(host)) return {.status = tls::Lookup::Status::kUnavailable};
  return demand_ != nullptr ? demand_->find(host, now, wake) : tls::Lookup{};
}

tls::CredentialPtr Inventory::first_listed() const {
  return subjects().empty() ? nullptr : credential_of(subjects().front().label());
}

std::vector<tls::CredentialPtr> Inventory::listed() const {
  std::vector<tls::CredentialPtr> credentials;
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.credential != nullptr) credentials.push_back(entry.credential);
  }
  return credentials;
}

std::shared_ptr<tls::CertificateDirectory> Inventory::directory() const {
  return demand_ != nullptr ? demand_->stored() : nullptr;
}

bool Inventory::serve(const Subject& subject, const tls::CredentialPtr& credential) {
  const WallTime now = WallClock::now();
  if (!lists(subject)) {
    demand_->stored()->take_up(subject.file_stem(), now);
    return true;
  }
  const std::scoped_lock lock(mutex_);
  tls::CredentialPtr& served = entries_[positions_.at(subject.label())].credential;
  if (served != nullptr && served->valid_at(now) && !credential->valid_at(now)) return false;
  // The same certificate stays the same object, which has the staple.
  if (served == nullptr || !std::ranges::equal(served->leaf(), credential->leaf())) served = credential;
  return true;
}

void Inventory::post(const Subject& subject, std::optional<Date> renews,
                     const std::optional<Setback>& setback) {
  if (!lists(subject)) return board_->post({.name = subject.label(), .renews = renews, .setback = setback});
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[positions_.at(subject.label())];
  if (renews) entry.renews = renews;
  entry.setback = setback;
}

std::vector<Notice> Inventory::notices() const {
  std::vector<Notice> notices;
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto& [credential, renews, setback] = entries_[i];
    notices.push_back({subjects()[i].label(),
                       credential ? std::optional(credential->not_after()) : std::nullopt, renews, setback});
  }
  return notices;
}

}  // namespace twostep::acme
