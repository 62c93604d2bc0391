#pragma once

#include <memory>

#include "config/config.h"
#include "metrics/registry.h"
#include "net/loop.h"

namespace twostep::server {

/// Keeps certificates current without a signal: takes up renewed files and ticket secrets, and fetches
/// OCSP staples. It lives on the control loop, and reads files on a thread of its own.
class CertificateUpkeep {
 public:
  explicit CertificateUpkeep(net::Loop& loop);
  ~CertificateUpkeep();

  /// Looks after `config` from now on. Call it before the workers get the configuration, so that staples
  /// carry over a reload without a gap.
  void adopt(const config::Config& config);

  /// Adds expiry dates and staple ages to a scrape.
  void report(metrics::Registry& scrape) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace twostep::server
