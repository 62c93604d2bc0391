#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"

namespace twostep::request {

/// A temporary file without a name, which is made by the first write. Every method blocks, and so may its
/// destruction. Each returns 0 or an `errno` value.
class SpoolFile {
 public:
  explicit SpoolFile(std::string folder) : folder_(std::move(folder)) {}

  int append(std::string_view data);

  /// Fills `block` from `offset` on.
  int read(uint64_t offset, std::string& block) const;

 private:
  std::string folder_;
  Descriptor file_;
};

}  // namespace twostep::request
