#include "upstream/logins.h"

#include <algorithm>

namespace twostep::upstream {

bool logs_connection_in(const http::Headers& headers) {
  for (const http::Field field : headers) {
    if (!field.is("authorization")) continue;
    for (const std::string_view scheme : {"ntlm", "nego", "kerberos"}) {
      if (starts_with_ignoring_case(field.value, scheme)) return true;
    }
  }
  return false;
}

void Logins::note_answer(uint16_t status) { challenged_ = status == 401; }

void Logins::add(const std::shared_ptr<ConnectionPool>& pool) {
  std::erase_if(pools_, [&](const std::weak_ptr<ConnectionPool>& earlier) {
    return earlier.expired() || earlier.lock()->settings() == pool->settings();
  });
  pools_.push_back(pool);
}

std::shared_ptr<ConnectionPool> Logins::find(const Settings& settings) const {
  for (const auto& candidate : pools_) {
    auto pool = candidate.lock();
    if (pool && pool->settings().get() == &settings) return pool;
  }
  return nullptr;
}

void Logins::end(const net::Peer& client) {
  for (const auto& candidate : pools_) {
    if (const auto pool = candidate.lock()) pool->close_connections_of(client);
  }
}

}  // namespace twostep::upstream
