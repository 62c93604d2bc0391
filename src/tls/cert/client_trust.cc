#include "tls/cert/client_trust.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/log.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/crl_file.h"
#include "tls/cert/crl_set.h"

namespace twostep::tls {

ClientTrust::ClientTrust(std::shared_ptr<const CaBundle> ca) : ca_file_(ca->file()) {
  publish({.ca = std::move(ca)});
}

Result<std::shared_ptr<ClientTrust>> ClientTrust::load(std::shared_ptr<const CaBundle> ca,
                                                       const std::string& crl_path, WallTime now,
                                                       std::vector<std::string>& warnings) {
  auto trust = std::make_shared<ClientTrust>(ca);
  trust->crl_file_ = FileWatch(crl_path, kMaxCrlFileSize);
  const auto crl = trust->crl_file_.read().and_then(
      [&](const std::string& contents) { return CrlSet::parse(contents, crl_path, *ca, nullptr); });
  if (!crl) return tl::unexpected(crl.error());
  trust->publish({.ca = std::move(ca), .crl = *crl});
  std::ranges::move(trust->take_new_warnings(now), std::back_inserter(warnings));
  return trust;
}

ClientTrust::Edition ClientTrust::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void ClientTrust::publish(Edition edition) {
  static std::atomic<uint64_t> last_id = 0;
  edition.id = ++last_id;
  if (edition.crl != nullptr) standing_warnings_ = edition.crl->review(*edition.ca);
  const std::scoped_lock lock(mutex_);
  std::swap(current_, edition);
  current_id_ = current_.id;
}

// Trouble with one file does not hold back the other. If both have changed, they take effect together.
void ClientTrust::refresh(WallTime now) {
  const Edition old = current();
  Edition next = old;
  if (auto ca = old.ca->renewed(ca_file_)) {
    next.ca = std::move(ca);
    crl_file_.look_again();  // Its signatures may now be judged differently.
  }
  crl_file_.poll([&](std::string_view contents) {
    return CrlSet::parse(contents, crl_file_.path(), *next.ca, old.crl.get())
        .map([&](const std::shared_ptr<const CrlSet>& crl) { next.crl = crl; });
  });

  if (next.ca != old.ca || next.crl != old.crl) publish(next);
  if (next.ca != old.ca) log_renewal(*next.ca);
  if (next.crl != old.crl) {
    uint64_t revoked = 0;
    for (const CrlPtr& list : next.crl->lists()) revoked += list->size();
    log::info("revocation lists reloaded", {{"file", crl_file_.path()}, {"revoked", revoked}});
  }
  for (const std::string& warning : take_new_warnings(now))
    log::warning("trouble with a revocation list", {{"cause", warning}});
}

std::vector<std::string> ClientTrust::take_new_warnings(WallTime now) {
  const std::shared_ptr<const CrlSet> crl = current().crl;
  if (crl == nullptr) return {};
  std::vector<std::string> warnings = crl->review(to_date(now));
  std::ranges::copy(standing_warnings_, std::back_inserter(warnings));
  const std::vector<std::string> given = std::exchange(given_warnings_, warnings);
  std::erase_if(warnings,
                [&](const std::string& warning) { return std::ranges::count(given, warning) != 0; });
  return warnings;
}

void ClientTrust::log_lost_lists(const ClientTrust& earlier) const {
  const Edition ours = current();
  const Edition theirs = earlier.current();
  if (ours.crl == nullptr || theirs.crl == nullptr) return;
  for (const CrlPtr& list : ours.crl->lacking(*theirs.crl, *ours.ca)) {
    log::warning("this reload drops a revocation list for an older one or none",
                 {{"file", ours.crl->path()},
                  {"issuer", plain_name(list->issuer())},
                  {"issued", format_date(list->this_update())}});
  }
}

}  // namespace twostep::tls
