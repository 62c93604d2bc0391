#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/crl.h"

namespace twostep::tls {

/// About a million entries.
inline constexpr size_t kMaxCrlFileSize = 64 << 20;

/// The lists, at least one, in PEM or DER `contents`. Certificates among them are passed over. Any damage
/// is an error, since it may hide a list. The error names `path`.
Result<std::vector<CrlPtr>> parse_crl_file(std::string_view contents, std::string_view path);

}  // namespace twostep::tls
