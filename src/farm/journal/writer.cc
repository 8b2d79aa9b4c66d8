#include "farm/journal/writer.h"

#include <unistd.h>

namespace muster::farm {

JournalWriter::JournalWriter(os::EventLoop& loop, const Journal& journal,
                             std::function<void(int)> on_error)
    : files_(journal.files),
      output_bytes_(journal.output_bytes),
      on_error_(std::move(on_error)),
      writer_(loop),
      syncer_(loop),
      tick_(loop.every(1s, [this] {
        if (is_unsynced_ && syncer_.backlog() == 0) sync({});
      })) {}

void JournalWriter::store(std::string_view bytes, StoredStream& stream) {
  stream.add(output_bytes_, bytes);
  output_bytes_ += bytes.size();
  next_.output += bytes;
}

void JournalWriter::record(const Record& record) { next_.records += line_of(record); }

void JournalWriter::commit(std::function<void()> then) {
  if (then) next_.thens.push_back(std::move(then));
  if (writer_.backlog() == 0) write_batch();
}

void JournalWriter::write_batch() {
  if (next_.output.empty() && next_.records.empty() && next_.thens.empty()) return;
  Batch batch = std::exchange(next_, {});
  // The output goes first, so that no record points at what is not there.
  auto write = [files = files_, output = std::move(batch.output),
                records = std::move(batch.records), skip = has_failed_] {
    return skip || (os::write_all(files->output.get(), output) &&
                    os::write_all(files->records.get(), records))
               ? 0
               : errno;
  };
  writer_.add(std::move(write), [this, thens = std::move(batch.thens)](int error) {
    is_unsynced_ = true;
    note(error);
    for (const auto& then : thens) then();
    commit();
  });
}

void JournalWriter::sync(std::function<void()> then) {
  is_unsynced_ = false;
  const auto work = [files = files_] {
    const bool ok = fdatasync(files->output.get()) == 0 && fdatasync(files->records.get()) == 0;
    return ok || errno == EINVAL ? 0 : errno;
  };
  syncer_.add(work, [this, then = std::move(then)](int error) {
    note(error);
    if (then) then();
  });
}

void JournalWriter::close(std::function<void()> then) {
  commit([this, then = std::move(then)] { sync(then); });
}

void JournalWriter::note(int error) {
  if (error != 0 && !std::exchange(has_failed_, true)) on_error_(error);
}

}  // namespace muster::farm
