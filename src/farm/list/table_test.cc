#include "farm/list/table.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::farm {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

Strings cells_of(const Result<Table>& table) {
  if (!table) return {table.error().text()};
  Strings cells;
  for (std::size_t row = 0; row < table->size(); ++row) {
    for (std::size_t i = 0; i < std::max<std::size_t>(table->columns().size(), 1); ++i) {
      cells.emplace_back(table->cell(row, i));
    }
  }
  return cells;
}

TEST(Table, ReadsLinesHoweverTheyWereSaved) {
  using namespace std::string_literals;
  for (const std::string& saved :
       {"a\n\nb"s, "\uFEFFa\r\n \r\nb\r\n"s, "a\r\rb\r"s, "\xFF\xFE\x61\0\n\0\n\0b\0"s}) {
    EXPECT_THAT(cells_of(Table::of_lines(saved, "f")), ElementsAre("a", "b"));
  }
  EXPECT_EQ(Table::of_lines("a\r\n\r\nb", "f")->place_of(1), "f:3");
  EXPECT_THAT(cells_of(Table::of_lines("a\nb\0c"s, "f")), ElementsAre(StartsWith("f:2: ")));
  EXPECT_THAT(cells_of(Table::of_lines(std::string(kMiB, 'x'), "f")),
              ElementsAre(StartsWith("f:1: this is longer")));
}

TEST(Table, ReadsCsvAsSpreadsheetsSaveIt) {
  for (const char* saved :
       {"x,y\n1,a b\n", "x;y\r\n1;a b", "x\ty\n1\t\"a b\"", "sep=;\nx;y\n1;a b", "x, y\n1, a b \n",
        "\n# runs\nx,y,,\n,,,\n1,a b,,\n\n", "\"x\",\"y\"\n\"1\", \"a b\"\n"}) {
    const auto table = Table::of_csv(saved, "f");
    ASSERT_THAT(cells_of(table), ElementsAre("1", "a b")) << saved;
    EXPECT_THAT(table->columns(), ElementsAre("x", "y"));
  }
  EXPECT_THAT(cells_of(Table::of_csv("x;y\n1,5;\n", "f")), ElementsAre("1,5", ""));
}

TEST(Table, NamesTheLineOfAMalformedRow) {
  for (const char* last : {"3", "3,4,5", "\"3,4", "\"3\"x,4"}) {
    EXPECT_THAT(cells_of(Table::of_csv(std::string("x,y\n\"two\nlines\",2\n") + last, "f")),
                ElementsAre(StartsWith("f:4: ")));
  }
}

TEST(Table, ExpandsRanges) {
  EXPECT_THAT(cells_of(Table::of_range("08-10,0-25:10,-2--1,7")),
              ElementsAre("08", "09", "10", "0", "10", "20", "-2", "-1", "7"));
  for (const char* text : {"", "5-1", "1-", "1-9:0", "a", "1-2000000000"}) {
    EXPECT_FALSE(Table::of_range(text)) << text;
  }
}

RC_GTEST_PROP(Table, QuotedValuesSurvive, ()) {
  const auto text =
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("a\",; \n\t|#")));
  const Strings values = *rc::gen::container<Strings>(4, rc::gen::nonEmpty(text));
  std::string saved = "x,y\n";
  for (std::size_t i = 0; i < values.size(); ++i) {
    saved += '"';
    for (const char c : values[i]) saved.append(c == '"' ? 2 : 1, c);
    saved += i % 2 == 0 ? "\"," : "\"\n";
  }
  RC_ASSERT(cells_of(Table::of_csv(saved, "f")) == values);
}

RC_GTEST_PROP(Table, AnyTextIsReadOrRefusedWithItsPlace, ()) {
  const auto table = Table::of_csv(
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a\",; \n\r#"))), "f");
  if (table) {
    RC_ASSERT(cells_of(table).size() == table->size() * table->columns().size());
  } else {
    RC_ASSERT(table.error().place.starts_with("f"));
  }
}

}  // namespace
}  // namespace muster::farm
