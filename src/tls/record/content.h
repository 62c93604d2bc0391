#pragma once

#include "base/bytes.h"

namespace twostep::tls {

/// The plaintext of one record. The cipher joins its two parts as it goes.
struct Content {
  Bytes body;
  Bytes prefix = {};  // What an earlier write left, such as the header of an HTTP/2 frame.

  size_t size() const { return prefix.size() + body.size(); }
};

}  // namespace twostep::tls
