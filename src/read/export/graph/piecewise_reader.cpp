#include "read/export/graph/piecewise_reader.h"

#include <algorithm>

namespace fxfit {
namespace {

constexpr std::string_view kStart = R"({"graph_module": {"graph": {)";
constexpr std::string_view kNodes = R"("nodes": [)";
constexpr std::string_view kTensors = R"(], "tensor_values": {)";

// For each operator. Each costs a comparison for each later node.
constexpr size_t kPrecedents = 16;

}  // namespace

bool PiecewiseReader::take(std::string_view token) {
  if (!rest_.starts_with(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void PiecewiseReader::expect(std::string_view token) {
  if (!take(token)) fail("expected {}", token);
}

template <class Read>
void PiecewiseReader::read_members(std::string_view end, Read&& read_member) {
  if (take(end)) return;
  read_member();
  while (take(", ")) read_member();
  expect(end);
}

// Takes the next object, and returns the copy that was parsed.
template <class Visit>
std::string_view PiecewiseReader::parse_object(Visit&& visit) {
  const std::string_view object = rest_.substr(0, json::length_of_object(rest_));
  rest_.remove_prefix(object.size());
  const PaddedText copy = context_.keep({object});
  if (piece_) {
    piece_->load(copy);
  } else {
    piece_.emplace(copy);
  }
  piece_->read(std::forward<Visit>(visit));
  return copy.view();
}

void PiecewiseReader::read(std::string_view text, const std::function<void(json::Value&)>& read_root) {
  rest_ = text;
  expect(kStart);
  const std::string_view before = rest_.substr(0, rest_.find(kNodes));
  rest_.remove_prefix(before.size());
  expect(kNodes);
  before_.emplace(context_.keep({kStart, before, kNodes, "]}}}"})).read(read_root);

  read_members(kTensors, [&] { read_node(); });
  read_members("}", [&] { read_tensor(); });

  after_.emplace(context_.keep({kStart, kNodes, "]", rest_})).read(read_root);
}

void PiecewiseReader::read_node() {
  std::vector<Precedent>& precedents = precedents_[rest_.substr(0, rest_.find(','))];
  if (std::any_of(precedents.rbegin(), precedents.rend(), [&](const Precedent& each) { return repeat(each); })) return;

  std::optional<Node> node;
  const std::string_view text = parse_object([&](json::Value& value) { node = main_.read_precedent(value); });
  if (!node) return;
  std::vector<size_t> blanks;
  for (const NodeString& string : main_.strings()) blanks.push_back(static_cast<size_t>(string.start - text.data()));
  if (precedents.size() == kPrecedents) precedents.erase(precedents.begin());
  precedents.push_back({json::Stencil(text, blanks), *node, main_.strings()});
}

bool PiecewiseReader::repeat(const Precedent& precedent) {
  const size_t length = precedent.stencil.match(rest_, strings_);
  if (length == 0) return false;
  for (size_t at = 0; at < strings_.size(); ++at) {
    if (precedent.strings[at].role != NodeString::Role::kUnused && !json::is_plain(strings_[at])) return false;
  }
  main_.repeat_node(precedent.node, precedent.strings, strings_);
  rest_.remove_prefix(length);
  return true;
}

void PiecewiseReader::read_tensor() {
  expect("\"");
  const std::string_view name = rest_.substr(0, rest_.find('"'));
  if (!json::is_plain(name)) fail("expected a plain name");
  rest_.remove_prefix(name.size());
  expect("\": ");

  // A type ends with its "layout", and 'y' is the rarest letter of that. A wrong guess finds no type.
  constexpr size_t kLongestGuess = 4096;
  std::string_view guess = rest_.substr(0, kLongestGuess);
  guess = guess.substr(0, guess.find('}', guess.find("yout")) + 1);
  TypeId type = context_.types.find_tensor_meta(guess);
  if (type) {
    rest_.remove_prefix(guess.size());
  } else {
    parse_object([&](json::Value& meta) { type = context_.types.read_tensor_meta(meta); });
  }
  main_.set_type(name, type);
}

}  // namespace fxfit
