#pragma once

#include <cstdint>
#include <string>

#include "census/preview.h"

// How `preview` shows its findings.
namespace twostep::cli {

std::string preview_as_text(const census::Preview& preview);
std::string preview_as_json(const census::Preview& preview);

/// Such as "2.1%". Only none is "0%", and only all is "100%".
std::string percent(uint64_t part, uint64_t whole);

}  // namespace twostep::cli
