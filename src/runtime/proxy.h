#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ingress/clients.h"
#include "net/datagram_plan.h"
#include "runtime/snapshot.h"

namespace twostep::ingress {
class QuicServer;
}

namespace twostep::runtime {

/// All that one worker runs. Made, used and destroyed on the loop's thread; destruction resets the
/// connections that are still open.
class Proxy {
 public:
  Proxy(net::Loop& loop, metrics::Registry& registry, overload::Arbiter& arbiter, size_t worker = 0);
  ~Proxy();

  /// Serves new connections and requests by `snapshot`. The connections of a listener that it lacks are
  /// drained; no other is closed.
  void configure(const Snapshot& snapshot, const net::DatagramPlan& datagrams = {});

  /// Leaves the reading of UDP sockets to a successor.
  void leave_sockets();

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
  size_t worker_;
  std::shared_ptr<ingress::QuicServer>
      quic_;  // Once a listener has had HTTP/3. A build without it lacks the type.
};

}  // namespace twostep::runtime
