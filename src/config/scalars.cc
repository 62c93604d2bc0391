#include "config/scalars.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/text.h"

namespace twostep::config {
namespace {

struct Unit {
  std::string_view name;
  uint64_t scale;
};

// The units that are also printed come first, largest first.
constexpr Unit kTimeUnits[] = {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000},
                               {"ms", 1},         {"min", 60'000},  {"sec", 1000}};
constexpr Unit kSizeUnits[] = {{"TiB", 1ULL << 40},
                               {"GiB", 1 << 30},
                               {"MiB", 1 << 20},
                               {"KiB", 1 << 10},
                               {"", 1},
                               {"B", 1},
                               {"k", 1 << 10},
                               {"m", 1 << 20},
                               {"g", 1 << 30},
                               {"Ki", 1 << 10},
                               {"Mi", 1 << 20},
                               {"Gi", 1 << 30},
                               {"kB", 1000},
                               {"MB", 1'000'000},
                               {"GB", 1'000'000'000},
                               {"TB", 1'000'000'000'000}};

/// Takes one number and its unit from the front of `text`, and returns their product.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  constexpr std::string_view kNumeric = "0123456789.";
  const size_t number_end = std::min(text.find_first_not_of(kNumeric), text.size());
  const size_t unit_end = std::min(text.find_first_of(kNumeric, number_end), text.size());
  const std::string_view digits = text.substr(0, number_end);
  const auto number = parse_number<double>(digits);
  const std::string_view name = trim(text.substr(number_end, unit_end - number_end));
  text.remove_prefix(unit_end);
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& u) { return equals_ignoring_case(u.name, name); });
  // "1.500" may well mean fifteen hundred, so a fraction needs a unit that can be divided.
  if (!number || unit == units.end() || (unit->scale == 1 && !parse_number<uint64_t>(digits)))
    return std::nullopt;
  return *number * static_cast<double>(unit->scale);
}

std::string format_quantity(uint64_t amount, std::span<const Unit> units) {
  const Unit& unit = *std::ranges::find_if(units, [&](const Unit& u) { return amount % u.scale == 0; });
  return fmt::format("{}{}", amount / unit.scale, unit.name);
}

}  // namespace

Result<bool> parse_flag(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "true" || word == "on" || word == "yes") return true;
  if (word == "false" || word == "off" || word == "no") return false;
  return fail("unknown value {}; write true or false", quote(text));
}

Result<uint64_t> Count::operator()(std::string_view text) const {
  const auto number = parse_number<uint64_t>(text);
  if (number && *number >= min && *number <= max) return *number;
  return fail("{} is {}; write a whole number from {} to {}", quote(text),
              number ? "out of range" : "not allowed", min, max);
}

Result<uint64_t> Size::operator()(std::string_view text) const {
  std::string_view rest = text;
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty())
    return fail("{} is not a size; write bytes, or add a unit as in 16KiB or 100MiB", quote(text));
  if (*bytes < static_cast<double>(min) || *bytes > static_cast<double>(max)) {
    return fail("{} is out of range; write {} to {} bytes", quote(text), min, max);
  }
  return std::llround(*bytes);
}

Result<Duration> Time::operator()(std::string_view text) const {
  std::chrono::duration<double, std::milli> total{};
  for (std::string_view rest = text; !rest.empty() && text != "0";) {
    const auto milliseconds = take_quantity(rest, kTimeUnits);
    if (!milliseconds)
      return fail("{} is not a duration; write a number and a unit, as in 500ms, 10s, 5m or 1h", quote(text));
    total += decltype(total)(*milliseconds);
  }
  if (total < min || total > max) {
    return fail("{} is out of range; write {} to {}", quote(text), format_duration(min),
                format_duration(max));
  }
  return std::chrono::round<std::chrono::milliseconds>(total);
}

std::string format_size(uint64_t bytes) { return bytes == 0 ? "0" : format_quantity(bytes, kSizeUnits); }

std::string format_duration(Duration duration) {
  const uint64_t milliseconds = duration / std::chrono::milliseconds(1);
  return milliseconds == 0 ? "0s" : format_quantity(milliseconds, kTimeUnits);
}

}  // namespace twostep::config
