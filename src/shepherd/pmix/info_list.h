#pragma once

#include <pmix.h>

#include <cstdint>
#include <string>
#include <vector>

namespace muster::shepherd::pmix {

/// An array of pmix_info_t that frees what it holds.
class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  ~InfoList() {
    for (pmix_info_t& info : infos_) PMIX_INFO_DESTRUCT(&info);
  }

  /// Copies what `value` points to.
  void add(const char* key, const void* value, pmix_data_type_t type) {
    PMIx_Info_load(&infos_.emplace_back(), key, value, type);
  }
  void add(const char* key, const std::string& value) { add(key, value.c_str(), PMIX_STRING); }
  void add(const char* key, std::uint32_t value) { add(key, &value, PMIX_UINT32); }
  void add(const char* key, std::uint16_t value) { add(key, &value, PMIX_UINT16); }
  void add(const char* key, bool value) { add(key, &value, PMIX_BOOL); }
  void add(const char* key, InfoList& nested) {
    const pmix_data_array_t array{PMIX_INFO, nested.size(), nested.data()};
    add(key, &array, PMIX_DATA_ARRAY);
  }

  pmix_info_t* data() { return infos_.data(); }
  std::size_t size() const { return infos_.size(); }

 private:
  std::vector<pmix_info_t> infos_;
};

}  // namespace muster::shepherd::pmix
