"""The check of the direction of includes, which ./dev lint makes on the real tree."""

from tools.lint import includes_out_of_order


def test_a_folder_includes_only_from_those_before_it(tmp_path):
    files = {
        "CMakeLists.txt": "foreach(folder IN ITEMS base os\n    cli web)\n",
        "src/base/text.h": '#include <sys/stat.h>\n#include "base/ids.h"\n#include "os/fd.h"\n',
        "src/os/a/fd.cc": '#include "base/text.h"\n#  include <cli/x.h>\n#include "../../cli/x.h"',
        "src/cli/main.cc": '#include "os/fd.h"\n#include "generated.inc"\n',
        "src/stray/x.cc": "",
        "src/web/api.cc": '#include "web/api.h"\n#include "cli/x.h"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [fault.split(": ")[0] for fault in includes_out_of_order(tmp_path)] == [
        "src/base/text.h:3", "src/os/a/fd.cc:2", "src/os/a/fd.cc:3", "src/stray/x.cc",
        "src/web/api.cc:2"]
