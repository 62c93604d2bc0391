#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "compression/coding.h"

namespace twostep::config {

/// A route's `compress`.
struct Compression {
  std::vector<compression::Coding> encodings{compression::kCodings.begin(), compression::kCodings.end()};
  std::array<int, compression::kCodings.size()> levels = {3, 4, 5};  // By coding.
  std::vector<std::string> types = {"text/*",
                                    "application/javascript",
                                    "application/x-javascript",
                                    "application/json",
                                    "application/*+json",
                                    "application/x-ndjson",
                                    "application/xml",
                                    "application/*+xml",
                                    "application/wasm",
                                    "font/otf",
                                    "font/ttf",
                                    "image/svg+xml",
                                    "image/vnd.microsoft.icon",
                                    "image/x-icon"};
  uint64_t min_size = 1024;

  compression::Method method(compression::Coding coding) const { return {coding, levels[index(coding)]}; }
};

}  // namespace twostep::config
