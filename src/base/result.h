#pragma once

#include <string>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace twostep {

/// A value, or a message for the operator that says what is wrong and what to do about it.
template <typename T = void>
using Result = tl::expected<T, std::string>;

/// The failed `Result` with this message.
template <typename... Args>
tl::unexpected<std::string> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace twostep
