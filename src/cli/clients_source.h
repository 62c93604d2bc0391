#pragma once

#include <string>

#include "census/document.h"

namespace twostep::cli {

/// Reads a table of clients from the URL of a metrics address, from a file, or for "-" from standard input.
/// The error names the source. Blocks.
Result<census::Document> read_clients(const std::string& source);

}  // namespace twostep::cli
