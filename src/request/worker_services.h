#pragma once

#include <functional>
#include <memory>
#include <random>

#include "base/background.h"
#include "base/log.h"
#include "base/owned_set.h"
#include "metrics/registry.h"
#include "net/loop.h"
#include "net/timer.h"

namespace twostep::proxy {

class Client;

/// What the connections of one worker share, whatever the configuration.
class WorkerServices {
 public:
  WorkerServices(net::Loop& loop, metrics::Registry& registry);
  ~WorkerServices();

  net::Loop& loop() const { return loop_; }
  metrics::Registry& registry() const { return registry_; }
  Background& disk() { return disk_; }

  // Separate, so that a flood of one kind hides no other.
  log::Throttle& client_log() { return client_log_; }
  log::Throttle& backend_log() { return backend_log_; }

  const OwnedSet<Client>& clients() const { return clients_; }
  Client& add(std::unique_ptr<Client> client);

  /// Retires a client whose connection has closed.
  void remove(Client& client);

  /// Calls `on_empty` from the loop once no client is left.
  void when_empty(std::function<void()> on_empty);

  uint64_t next_client_id() { return ++last_client_id_; }

  /// 128 random bits in hexadecimal. Unique, but not secret.
  std::string next_request_id();

  /// Counts a refusal for exceeding that limit.
  void count_refusal(std::string_view limit);

 private:
  void announce_if_empty();
  void tend_memory();

  net::Loop& loop_;
  metrics::Registry& registry_;
  Background disk_;
  log::Throttle client_log_;
  log::Throttle backend_log_;
  OwnedSet<Client> clients_;
  std::function<void()> on_empty_;
  std::mt19937_64 random_;
  net::Timer memory_timer_;
  size_t most_clients_ = 0;  // Since memory was last given back.
  uint64_t last_client_id_ = 0;
};

}  // namespace twostep::proxy
