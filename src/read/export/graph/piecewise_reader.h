#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "read/export/graph/export_body.h"
#include "read/json/stencil.h"

namespace fxfit {

// Reads a program that is laid out as PyTorch writes it, and parses little of it. Nearly all of the text is the main
// graph's nodes and tensors. Nearly every node is an earlier one with other names and another stack trace, and nearly
// every tensor has an earlier one's type. What is new goes to the same readers as a whole document would.
class PiecewiseReader {
 public:
  PiecewiseReader(ExportContext& context, ExportBodyReader& main) : context_(context), main_(main) {}

  // Calls read_root twice, with programs that hold what comes before the nodes and what comes after the tensors. Their
  // strings last as long as this does. Throws Error if the layout is another, or if anything is wrong. Its place is
  // then meaningless: read the text whole.
  void read(std::string_view text, const std::function<void(json::Value&)>& read_root);

 private:
  // A node that has been parsed, and how to tell one that is like it.
  struct Precedent {
    json::Stencil stencil;
    Node node;
    std::vector<NodeString> strings;
  };

  void read_node();
  bool repeat(const Precedent& precedent);
  void read_tensor();

  bool take(std::string_view token);
  void expect(std::string_view token);
  template <class Read>
  void read_members(std::string_view end, Read&& read_member);
  template <class Visit>
  std::string_view parse_object(Visit&& visit);

  ExportContext& context_;
  ExportBodyReader& main_;
  std::string_view rest_;
  std::optional<json::Document> before_;
  std::optional<json::Document> piece_;
  std::optional<json::Document> after_;
  ViewMap<std::vector<Precedent>> precedents_;  // By the node's text up to its first comma, which names the operator.
  std::vector<std::string_view> strings_;
};

}  // namespace fxfit
