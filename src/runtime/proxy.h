#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ingress/clients.h"
#include "runtime/snapshot.h"

namespace twostep::runtime {

/// All that one worker runs. Made, used and destroyed on the loop's thread; destruction resets the
/// connections that are still open.
class Proxy {
 public:
  Proxy(net::Loop& loop, metrics::Registry& registry, overload::Arbiter& arbiter);
  ~Proxy();

  /// Serves new connections and requests by `snapshot`. The connections of a listener that it lacks are
  /// drained; no other is closed.
  void configure(const Snapshot& snapshot);

  /// Takes a socket that was accepted on that listener of the current snapshot.
  void accept(size_t listener, ingress::Arrival arrival) {
    clients_.accept(frontends_[listener], std::move(arrival));
  }

  ingress::Clients& clients() { return clients_; }

 private:
  std::shared_ptr<request::Frontend::Balancers> renew_balancers(const Snapshot& snapshot);
  tls::ListenerMetrics* tls_metrics_for(const config::Listener& listener);
  std::shared_ptr<request::Frontend> successor_of(const request::Frontend& frontend) const;

  // By listener name. Never removed, because connections outlive configurations.
  std::map<std::string, std::unique_ptr<tls::ListenerMetrics>> tls_metrics_;
  request::WorkerServices services_;
  std::shared_ptr<request::Frontend::Balancers> balancers_;
  std::vector<std::shared_ptr<request::Frontend>> frontends_;
  ingress::Clients clients_;
};

}  // namespace twostep::runtime
