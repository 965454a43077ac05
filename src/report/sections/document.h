#pragma once

#include <cstddef>
#include <string_view>

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"
#include "report/output/table.h"

namespace fxfit {

// What a summary is written to, so that the terminal and Markdown say the same. All text arrives raw, and is escaped
// here.
class Document {
 public:
  virtual ~Document() = default;

  virtual void heading(std::string_view title, std::string_view detail) = 0;
  virtual void field(std::string_view label, std::string_view text, Tone tone) = 0;
  // Something named, such as a kernel, with where it is and what there is to say of it.
  virtual void entry(std::string_view name, std::string_view place, std::string_view text) = 0;
  // Belongs to what precedes it.
  virtual void remark(std::string_view text) = 0;
  virtual void table(const Table& table) = 0;
  virtual void verdict(Verdict verdict, std::string_view sentence) = 0;
};

// Wraps text and aligns tables.
class TerminalDocument final : public Document {
 public:
  TerminalDocument(Sink& sink, bool colour) : sink_(sink), colour_(colour) {}

  void heading(std::string_view title, std::string_view detail) override;
  void field(std::string_view label, std::string_view text, Tone tone) override;
  void entry(std::string_view name, std::string_view place, std::string_view text) override;
  void remark(std::string_view text) override;
  void table(const Table& table) override;
  void verdict(Verdict verdict, std::string_view sentence) override;

 private:
  enum class Block : uint8_t { kNothing, kHeading, kText, kTable };

  void blank_line_if(bool wanted);
  void write_wrapped(std::string_view text, size_t column, size_t indent, Tone tone);

  Sink& sink_;
  bool colour_;
  Block last_ = Block::kNothing;
};

// GitHub's Markdown, cut to fit a comment.
class MarkdownDocument final : public Document {
 public:
  explicit MarkdownDocument(Sink& sink) : sink_(sink) {}

  void heading(std::string_view title, std::string_view detail) override;
  void field(std::string_view label, std::string_view text, Tone tone) override;
  void entry(std::string_view name, std::string_view place, std::string_view text) override;
  void remark(std::string_view text) override;
  void table(const Table& table) override;
  void verdict(Verdict verdict, std::string_view sentence) override;

  // Says so if anything was left out for size, and flushes.
  void finish();

 private:
  void add_block(std::string_view markdown, bool is_list_item);

  Sink& sink_;
  size_t written_ = 0;
  bool in_list_ = false;
  bool is_full_ = false;
};

}  // namespace fxfit
