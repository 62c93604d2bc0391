#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace twostep::tls {

/// 256 secret bits, wiped when they go.
struct TicketSecret {
  static TicketSecret random();
  ~TicketSecret();

  std::array<uint8_t, 32> bytes{};
};

/// What a fleet shares. Tickets are sealed under `current` and opened under any of the three.
struct TicketSecrets {
  /// The error names the file. Blocks.
  static Result<TicketSecrets> load(const std::string& path);
  static Result<TicketSecrets> parse(std::string_view text);

  /// The contents of a secret file.
  std::string to_text() const;

  TicketSecret current;
  std::optional<TicketSecret> next;
  std::optional<TicketSecret> previous;
};

}  // namespace twostep::tls
