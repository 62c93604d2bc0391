#include "server/certificates/upkeep.h"

#include <algorithm>
#include <map>

#include "acme/serving/report.h"
#include "server/certificates/crl_metrics.h"
#include "server/certificates/stapler.h"
#include "tls/cert/directory.h"
#include "tls/cert/store.h"
#include "tls/client/context.h"
#include "tls/ech/keys.h"
#include "tls/ticket/keys.h"

namespace twostep::server {
namespace {

/// Files are polled: unlike inotify, that sees through any arrangement of links and works on NFS.
constexpr std::chrono::seconds kTick(1);

using metrics::Family;
using metrics::Type;

constexpr Family kExpiry{"twostep_certificate_expiry_timestamp_seconds",
                         "When the first certificate of a configured chain expires.", Type::kGauge};
constexpr Family kStart{"twostep_certificate_start_timestamp_seconds",
                        "From when every certificate of a configured chain is valid.", Type::kGauge};
constexpr Family kSelfSigned{"twostep_certificate_self_signed",
                             "1 if a configured certificate is its own issuer, else 0.", Type::kGauge};
constexpr Family kStapled{"twostep_ocsp_stapled",
                          "1 if a certificate that should have an OCSP staple has a fresh one, else 0.",
                          Type::kGauge};
constexpr Family kStapleAge{"twostep_ocsp_staple_age_seconds",
                            "Time since the stapled response's thisUpdate.", Type::kGauge};
constexpr Family kFetches{"twostep_ocsp_fetches_total", "Requests to OCSP responders."};
constexpr Family kCached{"twostep_certificate_directory_cached", "Certificates held in memory.",
                         Type::kGauge};
constexpr Family kFirstExpiry{"twostep_certificate_directory_expiry_timestamp_seconds",
                              "The earliest expiry among the chains held in memory.", Type::kGauge};
constexpr Family kFirstToExpire{"twostep_certificate_directory_next_expiry_info",
                                "Always 1; the labels name the file in memory that expires first.",
                                Type::kGauge};
constexpr Family kLoads{"twostep_certificate_directory_loads_total", "Lookups that had to go to the disk."};

std::string_view label_of(const tls::Credential& credential) {
  const auto& names = credential.names();
  if (names.empty()) return {};
  // As ACME's own series have it, in whatever order the authority has put the addresses.
  return credential.files().role == tls::FileRole::kManaged ? *std::ranges::min_element(names)
                                                            : names.front();
}

void report_credential(const tls::Credential& credential, WallTime now, metrics::Registry& scrape) {
  const std::string key = credential.key_name();
  const std::string_view name = label_of(credential);
  const auto set = [&](const Family& family, int64_t value) {
    scrape.value(family, {{"file", credential.files().cert}, {"name", name}, {"key_type", key}}).set(value);
  };
  set(kStart, credential.chain_start().time_since_epoch().count());
  set(kExpiry, credential.chain_expiry().time_since_epoch().count());
  set(kSelfSigned, std::ranges::equal(credential.issuer(), credential.leaf()));
  const std::shared_ptr<const tls::Staple> staple = credential.staple(now);
  if (Stapler::fetches_for(credential) || !credential.files().ocsp_file.empty())
    set(kStapled, staple != nullptr);
  if (staple != nullptr)
    set(kStapleAge, std::max<int64_t>((tls::to_date(now) - staple->this_update).count(), 0));
}

/// Sites get no series of their own: there may be a million, and clients choose which are loaded.
void report_directory(const tls::CertificateDirectory& directory, metrics::Registry& scrape) {
  const metrics::Label folder{"directory", directory.path()};
  const tls::CertificateDirectory::Counts counts = directory.counts();
  scrape.value(kLoads, {folder, {"result", "loaded"}}).add(static_cast<int64_t>(counts.loaded));
  scrape.value(kLoads, {folder, {"result", "missing"}}).add(static_cast<int64_t>(counts.missing));
  scrape.value(kLoads, {folder, {"result", "failed"}}).add(static_cast<int64_t>(counts.failed));

  scrape.value(kCached, {folder}).add(static_cast<int64_t>(counts.cached));
}

void report_first_expiries(const std::set<std::shared_ptr<tls::CertificateDirectory>>& directories,
                           metrics::Registry& scrape) {
  std::map<std::string_view, tls::CertificateDirectory::Expiry> by_path;  // A folder may have several caches.
  for (const auto& directory : directories) {
    const auto expiry = directory->counts().first_expiry;
    // A certificate on demand is left to expire when nobody visits, or when its customer has gone.
    if (!expiry || directory->role() == tls::FileRole::kManaged) continue;
    auto& first = by_path.try_emplace(directory->path(), *expiry).first->second;
    first = std::min(first, *expiry);
  }
  for (const auto& [path, first] : by_path) {
    scrape.value(kFirstExpiry, {{"directory", path}}).set(first.date.time_since_epoch().count());
    scrape.value(kFirstToExpire, {{"directory", path}, {"name", first.name}}).set(1);
  }
}

}  // namespace

CertificateUpkeep::CertificateUpkeep(net::Loop& loop)
    : stapler_(std::make_unique<Stapler>(loop)), tick_(loop, [this] { on_tick(); }), disk_(1, 1) {}

CertificateUpkeep::~CertificateUpkeep() = default;

void CertificateUpkeep::adopt(const runtime::Snapshot& snapshot) {
  stores_ = snapshot.tls.stores;
  ticket_keys_ = snapshot.tls.ticket_keys;
  ech_keys_ = snapshot.tls.ech_keys;
  client_trusts_ = snapshot.tls.client_trusts;
  for (const auto& store : stores_) {
    for (const DirectoryPtr& directory : store->directories()) directory->begin_epoch();
  }
  inventories_ = snapshot.tls.inventories;
  acme_.adopt(inventories_);
  clients_.clear();
  for (const auto& servers : snapshot.upstreams) {
    if (const auto& client = servers->settings()->tls_context) clients_.push_back(client);
  }
  track_staples();
  if (!tick_.running()) tick_.start(kTick);
}

void CertificateUpkeep::on_tick() {
  tick_.start(kTick);
  track_staples();
  drop_unused_directories();
  // If the disk is still busy with earlier ticks, this one is not needed.
  std::ignore = disk_.submit([stores = stores_, ticket_keys = ticket_keys_, ech_keys = ech_keys_,
                              trusts = client_trusts_, clients = clients_] {
    for (const auto& keys : ticket_keys) keys->refresh(WallClock::now());
    for (const auto& keys : ech_keys) keys->refresh();
    for (const auto& trust : trusts) trust->refresh(WallClock::now());
    for (const auto& store : stores) store->refresh(WallClock::now());
    for (const auto& client : clients) client->refresh(WallClock::now());
  });
}

void CertificateUpkeep::track_staples() {
  tls::CredentialSet configured;
  std::set<DirectoryPtr> directories;
  for (const auto& store : stores_) {
    std::ranges::move(store->configured(), std::inserter(configured, configured.end()));
    std::ranges::move(store->directories(), std::inserter(directories, directories.end()));
  }

  // All additions come before any removal, so that a certificate that only changes hands keeps its staple.
  stapler_->add(configured);
  std::vector<tls::CredentialSet> removals;
  removals.push_back(std::exchange(configured_, std::move(configured)));
  for (const DirectoryPtr& directory : directories) {
    if (directories_.erase(directory) == 0) {
      std::erase(retired_directories_, directory);
      stapler_->add(directory->reported());
    }
    tls::CertificateDirectory::Changes changes = directory->take_changes();
    stapler_->add(changes.added);
    removals.push_back(std::move(changes.removed));
  }
  for (const tls::CredentialSet& removed : removals) stapler_->remove(removed);
  for (const DirectoryPtr& left_over : std::exchange(directories_, std::move(directories))) {
    stapler_->remove(left_over->reported());
    retired_directories_.push_back(left_over);
  }
  stapler_->start_due_fetches();
}

void CertificateUpkeep::drop_unused_directories() {
  for (DirectoryPtr& directory : retired_directories_) {
    if (directory.use_count() > 1) continue;
    // Boxed, so that the job alone lets go of it, and so that it can be taken back if the disk is busy.
    const auto box = std::make_shared<DirectoryPtr>(std::move(directory));
    if (!disk_.submit([box] { box->reset(); })) directory = std::move(*box);
  }
  std::erase(retired_directories_, nullptr);
}

void CertificateUpkeep::report(metrics::Registry& scrape) const {
  const WallTime now = WallClock::now();
  for (const auto& store : stores_) {
    for (const tls::CredentialPtr& credential : store->configured())
      report_credential(*credential, now, scrape);
  }
  for (const DirectoryPtr& directory : directories_) report_directory(*directory, scrape);
  report_first_expiries(directories_, scrape);
  for (const auto& trust : client_trusts_) report_revocation_lists(*trust, scrape);
  for (const auto& inventory : inventories_) acme::report(*inventory, now, scrape);
  const Stapler::Counts counts = stapler_->counts();
  scrape.value(kFetches, {{"result", "ok"}}).set(counts.succeeded);
  scrape.value(kFetches, {{"result", "failed"}}).set(counts.failed);
}

}  // namespace twostep::server
