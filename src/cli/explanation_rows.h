#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tls/server/explanation.h"

// How `explain` shows what a hello gets.
namespace twostep::cli {

/// One finding: a key in JSON, and a labelled line in text unless it has no value.
struct Row {
  std::string_view key;
  std::string_view label;
  std::string value;  // Null in JSON when empty.
};

/// `policy` is the one that the hello met.
std::vector<Row> rows_of(const tls::Explanation& explanation, const tls::Policy& policy);

void print_rows(const std::vector<Row>& rows, bool as_json);

}  // namespace twostep::cli
