#include "server/certificates/crl_metrics.h"

#include "tls/cert/crl_set.h"

namespace twostep::server {

void report_revocation_lists(const tls::ClientTrust& trust, metrics::Registry& scrape) {
  static constexpr metrics::Family kNextUpdate{"twostep_crl_next_update_timestamp_seconds",
                                               "When a revocation list expires.", metrics::Type::kGauge};
  const std::shared_ptr<const tls::CrlSet> crl = trust.current().crl;
  if (crl == nullptr) return;
  for (const tls::CrlPtr& list : crl->lists()) {
    if (!list->next_update()) continue;
    const int64_t due = list->next_update()->time_since_epoch().count();
    // An authority may have several lists.
    metrics::Value& earliest =
        scrape.value(kNextUpdate, {{"file", crl->path()}, {"issuer", tls::plain_name(list->issuer())}});
    if (earliest.get() == 0 || due < earliest.get()) earliest.set(due);
  }
}

}  // namespace twostep::server
