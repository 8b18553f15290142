#pragma once

#include <cmath>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "model/document.h"

namespace hornbeam {

// Changes one value of a model file and keeps its syntax sound. Changing bytes seldom gets past the
// parser to the checks of meaning.
class ValueMutator {
 public:
  explicit ValueMutator(unsigned seed) : random_(seed) {}

  // Throws an InputError if the bytes do not parse.
  std::string mutate(std::string_view bytes) {
    const ModelFormat format = bytes.starts_with("{L") ? ModelFormat::kUbjson : ModelFormat::kJson;
    Document root = parse_document(bytes, format);
    std::vector<Document*> all{&root};
    for (size_t i = 0; i < all.size(); ++i) {
      if (auto* object = std::get_if<Document::Object>(&all[i]->value)) {
        for (auto& [key, member] : *object) all.push_back(&member);
      } else if (auto* list = std::get_if<Document::List>(&all[i]->value)) {
        for (Document& item : *list) all.push_back(&item);
      }
    }
    std::visit([&](auto& value) { change(value); }, pick(all)->value);
    return print_document(root, format);
  }

 private:
  template <class Items>
  auto pick(const Items& items) -> typename Items::value_type {
    return *std::next(items.begin(), random_() % items.size());
  }

  void change(bool& value) { value = !value; }
  void change(int64_t& value) {
    const std::vector<int64_t> edges{-2, -1, 255, (1 << 24) - 1, INT32_MAX, INT64_MAX, INT64_MIN};
    value = random_() % 2 == 0 ? pick(edges) : static_cast<int64_t>(random_() % 16);
  }
  void change(float& value) { value = pick(std::vector{NAN, INFINITY, -INFINITY, 0.0F, 3e38F}); }
  void change(std::string& text) {
    int64_t number = 0;
    change(number);
    text = std::to_string(number);
  }
  void change(Document::Integers& integers) { change(integers.values); }
  void change(Document::Object& object) {
    if (!object.empty()) object.erase(pick(object).first);
  }
  void change(Document& document) { document = {}; }

  template <class Item>
  void change(std::vector<Item>& items) {
    if (items.empty() || random_() % 8 == 0) {
      items.resize(random_() % (items.size() + 3));
    } else {
      change(items[random_() % items.size()]);
    }
  }

  std::mt19937 random_;
};

}  // namespace hornbeam
