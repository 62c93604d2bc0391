#include "tls/cert/store.h"

#include <algorithm>

#include "base/host_map.h"
#include "base/text.h"
#include "tls/cert/directory.h"
#include "tls/cert/managed.h"
#include "tls/cert/renewal.h"

namespace twostep::tls {
namespace {

/// Collects tiers in order of preference, and holds expired credentials back until the end.
class Ranking {
 public:
  explicit Ranking(WallTime now) : now_(now) {}

  void add(const Tier* tier) {
    if (tier == nullptr) return;
    Tier valid, expired;
    for (const CredentialPtr& credential : *tier)
      (credential->valid_at(now_) ? valid : expired).push_back(credential);
    if (!valid.empty()) valid_.push_back(std::move(valid));
    if (!expired.empty()) expired_.push_back(std::move(expired));
  }

  /// False if the handshake has to wait.
  bool add(const Lookup& lookup) {
    unavailable_ |= lookup.status == Lookup::Status::kUnavailable;
    if (lookup.credential != nullptr)
      (lookup.credential->valid_at(now_) ? valid_ : expired_).push_back({lookup.credential});
    return lookup.status != Lookup::Status::kLoading;
  }

  bool has_valid() const { return !valid_.empty(); }

  /// A site whose certificate cannot be had now is refused, rather than shown another site's.
  bool needs_fallback() const { return valid_.empty() && expired_.empty() && !unavailable_; }

  Candidates finish() {
    std::ranges::move(expired_, std::back_inserter(valid_));
    return std::move(valid_);
  }

 private:
  WallTime now_;
  Candidates valid_;
  Candidates expired_;
  bool unavailable_ = false;
};

/// Keeps the configured order, except that RSA, whose signatures cost most, goes last.
void add_to_tier(Tier& tier, const CredentialPtr& credential) {
  const auto is_rsa = [](const CredentialPtr& other) { return other->key_type() == KeyType::kRsa; };
  if (std::ranges::count(tier, credential) > 0) return;
  tier.insert(is_rsa(credential) ? tier.end() : std::ranges::find_if(tier, is_rsa), credential);
}

/// Whether `other` is for the same site as `first`, with another key or other dates.
bool is_twin(const Credential& first, const Credential& other) {
  return std::ranges::is_permutation(first.names(), other.names()) ||
         (!first.names().empty() && !other.names().empty() && first.names().front() == other.names().front());
}

/// The name of the directory's wildcard for `host`; empty if there can be none.
std::string wildcard_name(std::string_view host) {
  const size_t dot = host.find('.');
  return dot == 0 || dot == std::string_view::npos ? std::string() : fmt::format("_{}", host.substr(dot));
}

}  // namespace

struct CertificateStore::Index {
  explicit Index(std::vector<CredentialPtr> configured) : credentials(std::move(configured)) {
    for (const CredentialPtr& credential : credentials) {
      for (const std::string& name : credential->names()) add_to_tier(by_name[name], credential);
      if (is_twin(*credentials.front(), *credential)) add_to_tier(fallback, credential);
    }
  }

  std::vector<CredentialPtr> credentials;
  HostMap<Tier> by_name;
  Tier fallback;
};

CertificateStore::CertificateStore(std::vector<CredentialPtr> credentials,
                                   std::shared_ptr<CertificateDirectory> directory,
                                   std::shared_ptr<ManagedCertificates> managed)
    : index_(std::make_shared<const Index>(std::move(credentials))),
      complaints_(index_->credentials.size()),
      directory_(std::move(directory)),
      managed_(std::move(managed)) {}

CertificateStore::~CertificateStore() = default;

std::shared_ptr<const CertificateStore::Index> CertificateStore::index() const {
  const std::scoped_lock lock(mutex_);
  return index_;
}

std::optional<Candidates> CertificateStore::find(std::string_view host, WallTime now,
                                                 const std::function<void()>& wake) {
  const std::shared_ptr<const Index> configured = index();
  Ranking ranking(now);
  for (const bool exact : {true, false}) {
    ranking.add(exact ? configured->by_name.find_exact(host) : configured->by_name.find_wildcard(host));
    if (directory_ == nullptr || ranking.has_valid()) continue;
    if (!ranking.add(directory_->find(exact ? std::string(host) : wildcard_name(host), now, wake)))
      return std::nullopt;
  }
  if (managed_ != nullptr && !ranking.has_valid() && !ranking.add(managed_->find(host, now, wake)))
    return std::nullopt;
  if (ranking.needs_fallback()) ranking.add(&configured->fallback);
  if (ranking.needs_fallback() && managed_ != nullptr)
    ranking.add(Lookup{.credential = managed_->first_listed()});
  return ranking.finish();
}

std::vector<CredentialPtr> CertificateStore::configured() const {
  std::vector<CredentialPtr> credentials = index()->credentials;
  if (managed_ != nullptr) std::ranges::move(managed_->listed(), std::back_inserter(credentials));
  return credentials;
}

std::vector<std::shared_ptr<CertificateDirectory>> CertificateStore::directories() const {
  std::vector all = {directory_, managed_ != nullptr ? managed_->directory() : nullptr};
  std::erase(all, nullptr);
  return all;
}

void CertificateStore::refresh(WallTime now) {
  std::vector<CredentialPtr> credentials = index()->credentials;
  std::vector<CredentialPtr> fresh;
  for (size_t i = 0; i < credentials.size(); ++i) {
    const CredentialPtr renewed = renew_and_log(*credentials[i], now, complaints_[i]);
    if (renewed != nullptr) fresh.push_back(credentials[i] = renewed);
  }
  if (!fresh.empty()) {
    auto next = std::make_shared<const Index>(std::move(credentials));
    const std::scoped_lock lock(mutex_);
    index_.swap(next);
  }
  for (const CredentialPtr& credential : fresh) log_renewal(*credential);
  for (const auto& directory : directories()) directory->refresh(now);
}

}  // namespace twostep::tls
