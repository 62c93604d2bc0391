#pragma once

#include <future>
#include <memory>

#include "tls/cert/directory.h"
#include "tls/cert/store.h"

namespace twostep::tls {

/// Calls `ask` with a function to wake it by, until it returns a value.
template <typename Ask>
auto await_answer(Ask ask) {
  for (;;) {
    const auto woken = std::make_shared<std::promise<void>>();
    const std::future<void> wake = woken->get_future();
    if (auto answer = ask([woken] { woken->set_value(); })) return *answer;
    wake.wait();
  }
}

inline CredentialPtr await_site(CertificateDirectory& directory, std::string_view name, WallTime now) {
  return await_answer([&](const std::function<void()>& wake) -> std::optional<CredentialPtr> {
    const auto lookup = directory.find(name, now, wake);
    if (lookup.status == Lookup::Status::kLoading) return std::nullopt;
    return lookup.credential;
  });
}

inline std::shared_ptr<CertificateStore> store_of(std::vector<CredentialPtr> credentials,
                                                  const std::string& directory = "",
                                                  size_t cache_size = 10'000) {
  return std::make_shared<CertificateStore>(
      std::move(credentials),
      directory.empty() ? nullptr : std::make_shared<CertificateDirectory>(directory, cache_size));
}

}  // namespace twostep::tls
