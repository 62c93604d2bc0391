#pragma once

#include <cstdint>

#include "tls/cert/credential.h"

namespace twostep::tls {

/// What a source of certificates can say of a name without blocking.
struct Lookup {
  enum class Status : uint8_t {
    kKnown,
    kLoading,
    kUnavailable,  // The name may well be ours, but its certificate cannot be had now.
  };

  Status status = Status::kKnown;
  CredentialPtr credential;  // Null if there is none, or it is not known yet.
};

}  // namespace twostep::tls
