#include "dialect/pyxis_options.h"

#include "model/container.h"

namespace muster::dialect::slurm {

Flags pyxis_flags(Environment& container) {
  const auto set = [&container](const char* name, const char* value) {
    return then([&container, name, value](std::string_view) { container[name] = value; });
  };
  const auto add_to = [&container](const char* name, std::string_view more) {
    std::string& list = container[name];
    list.append(list.empty() ? "" : ",").append(more);
  };
  return {
      {"container-image=",
       [&container](std::string_view text) {
         return model::parse_pyxis_image(text).map(
             [&](const std::string& image) { container[model::kContainerImage] = image; });
       }},
      {"container-mounts=",
       [add_to](std::string_view text) {
         return model::parse_mounts(text).map(
             [&](const std::string& mounts) { add_to(model::kContainerMounts, mounts); });
       }},
      {"container-workdir=",
       then([&container](std::string_view path) { container[model::kContainerWorkdir] = path; })},
      {"container-env=",
       then([add_to](std::string_view names) { add_to(model::kContainerKept, names); })},
      {"container-mount-home", set(model::kContainerHome, "1")},
      {"no-container-mount-home", set(model::kContainerHome, "0")},
      {"container-writable", set(model::kContainerWritable, "1")},
      {"container-readonly", set(model::kContainerWritable, "0")},
      {"container-entrypoint", set(model::kContainerEntrypoint, "1")},
      {"no-container-entrypoint", set(model::kContainerEntrypoint, "0")},
      // No container is kept, so a step that gives only a name must not run on the host.
      {"container-name=", then([add_to](std::string_view) { add_to(model::kContainerKept, ""); })},
      {"no-container-remap-root container-entrypoint-log"},
      {"container-remap-root", nullptr, "the tasks run as you"},
      {"container-save=", refuse("build the image with apptainer build")},
      {"container=", refuse("use --container-image")},
  };
}

Result<void> check_container(const Environment& container, const Environment& inherited) {
  if (container.empty() || container.contains(model::kContainerImage) ||
      !model::image_in(inherited).empty())
    return {};
  return fail({.cause = "an option for a container was given, and no image",
               .remedy = "add --container-image; no container is kept from one step to the next"});
}

}  // namespace muster::dialect::slurm
