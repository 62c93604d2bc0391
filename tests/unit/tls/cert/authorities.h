#pragma once

#include "base/temp_folder.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/client_trust.h"

namespace twostep::tls {

inline Result<std::shared_ptr<const CaBundle>> authorities_in(const std::string& pem) {
  const TempFolder folder;
  return CaBundle::load(folder.write("ca.pem", pem));
}

inline std::shared_ptr<ClientTrust> trust_in(const std::string& pem) {
  return std::make_shared<ClientTrust>(authorities_in(pem).value());
}

}  // namespace twostep::tls
