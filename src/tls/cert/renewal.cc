#include "tls/cert/renewal.h"

#include <utility>
#include <vector>

#include "base/log.h"

namespace twostep::tls {

CredentialPtr renew_and_log(const Credential& current, WallTime now, std::string& complaint) {
  std::vector<std::string> warnings;
  const Result<CredentialPtr> renewed = current.renewed(now, warnings);
  if (!renewed) {
    if (std::exchange(complaint, renewed.error()) != renewed.error()) {
      log::warning("cannot reload a certificate; the old certificate still serves", {{"cause", complaint}});
    }
    return nullptr;
  }
  complaint.clear();
  for (const std::string& warning : warnings)
    log::warning("trouble with a certificate", {{"cause", warning}});
  return *renewed;
}

void log_renewal(const Credential& fresh) {
  log::info("certificate reloaded", {{"file", fresh.files().cert}, {"certificate", fresh.describe()}});
}

}  // namespace twostep::tls
