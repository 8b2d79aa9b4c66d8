#include "model/spec_change.h"

#include <algorithm>

namespace muster::model {
namespace {

using Part = SpecChange::Part;

void copy_part(Part part, const JobSpec& from, JobSpec& to) {
  const auto of_job = [&](auto member) { to.*member = from.*member; };
  const auto of_component = [&](auto member) { to.first().*member = from.first().*member; };
  switch (part) {
    case Part::kName:
      return of_job(&JobSpec::name);
    case Part::kQueue:
      of_job(&JobSpec::queue_choices);
      return of_job(&JobSpec::queue);
    case Part::kAccount:
      return of_job(&JobSpec::account);
    case Part::kQos:
      return of_job(&JobSpec::qos);
    case Part::kComment:
      return of_job(&JobSpec::comment);
    case Part::kNodes:
      of_component(&Component::most_nodes);
      return of_component(&Component::nodes);
    case Part::kTasks:
      return of_component(&Component::tasks);
    case Part::kTasksPerNode:
      return of_component(&Component::tasks_per_node);
    case Part::kCpusPerTask:
      return of_component(&Component::cpus_per_task);
    case Part::kMemory:
      to.first().per_node.memory_mib = from.first().per_node.memory_mib;
      return of_component(&Component::memory_per_cpu_mib);
    case Part::kGpus:
      to.first().per_node.gpus = from.first().per_node.gpus;
      to.first().per_node.named = from.first().per_node.named;
      return of_component(&Component::gpus);
    case Part::kFeatures:
      return of_component(&Component::features);
    case Part::kOnlyNodes:
      of_component(&Component::required_nodes);
      return of_component(&Component::only_nodes);
    case Part::kExcludedNodes:
      return of_component(&Component::excluded_nodes);
    case Part::kExclusive:
      return of_component(&Component::exclusive);
    case Part::kTimeLimit:
      of_job(&JobSpec::has_default_limit);
      return of_job(&JobSpec::time_limit);
    case Part::kBegin:
      return of_job(&JobSpec::begin);
    case Part::kDependencies:
      of_job(&JobSpec::is_singleton);
      of_job(&JobSpec::needs_one_dependency);
      return of_job(&JobSpec::dependencies);
    case Part::kBooking:
      return of_job(&JobSpec::booking);
    case Part::kArrayLimit:
      return of_job(&JobSpec::array_limit);
    case Part::kNice:
      return of_job(&JobSpec::nice);
    case Part::kLicences:
      return of_job(&JobSpec::licences);
    case Part::kTmp:
      to.first().per_node.tmp_mib = from.first().per_node.tmp_mib;
      return;
    case Part::kRequeue:
      return of_job(&JobSpec::requeue);
  }
}

}  // namespace

SpecChange SpecChange::between(const JobSpec& before, const JobSpec& after) {
  SpecChange change;
  if (before == after) return change;
  JobSpec trial = before;
  for (const auto& [part, text] : kLabels<Part>) {
    copy_part(part, after, trial);
    if (trial == before) continue;
    copy_part(part, before, trial);
    copy_part(part, after, change.values);
    change.add(part);
  }
  return change;
}

bool SpecChange::has(Part part) const { return std::ranges::count(parts, part) != 0; }

void SpecChange::add(Part part) {
  if (!has(part)) parts.push_back(part);
}

void SpecChange::apply_to(JobSpec& spec) const {
  for (const Part part : parts) copy_part(part, values, spec);
}

void SpecChange::append(const SpecChange& later) {
  later.apply_to(values);
  for (const Part part : later.parts) add(part);
}

}  // namespace muster::model
