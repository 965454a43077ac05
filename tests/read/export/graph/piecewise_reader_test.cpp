#include "read/export/graph/piecewise_reader.h"

#include <gmock/gmock.h>

#include <random>

#include "read/bytes/zip_archive.h"
#include "read/export/export_program.h"
#include "support/files.h"

namespace fxfit {
namespace {

constexpr std::string_view kRefused = "refused";

std::string program_in(const std::string& path) {
  std::string bytes = test::source_file(path);
  const InputBytes input(PaddedText::of(bytes));
  ZipArchive archive(input);
  std::string program;
  for (std::string_view name : archive.names()) {
    if (name.ends_with("/model.json")) archive.read(std::string(name), [&](PaddedText text) { program = text.view(); });
  }
  return program;
}

// Both ways of reading meet names in the same order, so even the ids must agree.
std::string describe(const Graph& graph) {
  std::string text;
  for (const Value& value : graph.values) text += fmt::format("{}:{} ", graph.strings[value.name], value.type.index);
  for (const Node& node : graph.main.nodes) {
    text += fmt::format("\n{} {} {} {}", graph.strings[node.name], node.op.index, node.call.index,
                        node.call ? graph.path_of(node.call) : "");
    for (const Argument& argument : graph.main.arguments_of(node)) {
      text += fmt::format(" {}={}/{}", argument.name.index, static_cast<int>(argument.kind), argument.payload);
    }
    for (ValueId result : node.results.of(graph.main.results)) text += fmt::format(" >{}", result.index);
  }
  return text;
}

std::string read(std::string text) {
  try {
    return describe(read_export_program(PaddedText::of(text)));
  } catch (const Error&) {
    return std::string(kRefused);
  }
}

std::string read_whole(const std::string& text) { return read(" " + text); }

// Of the bytes of the program.
size_t parsed_piecewise(const std::string& text) {
  Graph graph;
  ExportContext context(graph);
  ExportBodyReader main(context, 0);
  PiecewiseReader(context, main).read(text, [](json::Value& root) { json::with_field(root, "", [](json::Value&) {}); });
  size_t bytes = 0;
  for (const std::string& piece : context.kept) bytes += piece.size();
  return bytes;
}

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

TEST(PiecewiseReader, ParsesLittleOfAModelWithLayers) {
  const std::string program = program_in("data/examples/tiny-llama.pt2");
  EXPECT_LT(parsed_piecewise(program), program.size() / 2);
}

TEST(PiecewiseReader, GivesWhatAWholeParseDoes) {
  for (const char* path :
       {"data/examples/tiny-llama.pt2", "tests/fixtures/control-flow.pt2", "tests/fixtures/tiny-moe.pt2"}) {
    const std::string program = program_in(path);
    EXPECT_GT(parsed_piecewise(program), 0) << path;
    EXPECT_NE(read(program), kRefused) << path;
    EXPECT_EQ(read(program), read_whole(program)) << path;
  }
}

TEST(PiecewiseReader, TakesNamesWithEscapes) {
  const std::string program = program_in("data/examples/tiny-llama.pt2");
  for (const char* name : {R"(.m\u00e9p)", R"(.m\"p\\)", ".mép"}) {
    const std::string renamed = replaced(program, ".mlp", name);
    EXPECT_NE(read(renamed), kRefused) << name;
    EXPECT_EQ(read(renamed), read_whole(renamed)) << name;
  }
}

// Damage to a string that is never used may go unseen.
TEST(PiecewiseReader, ReadsDamageAsAWholeParseDoesOrIsUnaffected) {
  constexpr std::string_view kDamage = "\"\\,:{}[] 07x\n\xff";
  const std::string program = program_in("data/examples/tiny-llama.pt2");
  const std::string undamaged = read(program);
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::string damaged = program;
    damaged[random() % damaged.size()] = kDamage[random() % kDamage.size()];
    const std::string piecewise = read(damaged);
    const std::string whole = read_whole(damaged);
    ASSERT_TRUE(piecewise == whole || (whole == kRefused && piecewise == undamaged)) << "round " << round;
  }
}

}  // namespace
}  // namespace fxfit
