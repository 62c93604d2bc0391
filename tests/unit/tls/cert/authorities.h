#pragma once

#include "base/temp_folder.h"
#include "tls/cert/ca_bundle.h"

namespace twostep::tls {

inline Result<std::shared_ptr<const CaBundle>> authorities_in(const std::string& pem) {
  const TempFolder folder;
  return CaBundle::load(folder.write("ca.pem", pem));
}

}  // namespace twostep::tls
