#include "verdict/log/words/vocabulary.h"

#include <set>

#include "base/text.h"

namespace muster::verdict::log {
namespace {

/// One expression that matches any of `choices`.
std::string any_of(const Strings& choices) { return "(?:" + join(choices, ")|(?:") + ")"; }

// Logs hold any bytes.
constexpr RE2::CannedOptions kBytes = RE2::Latin1;

const Strings kRankLabels{
    R"(\[rank(\d+)\]: ?)",
    R"(\[(?:[\w.-]+@)?\d+,(\d+)\]<std(?:err|out)>: ?)",
    R"(\[(\d+)\] ?)",
    R"( *(\d+): ?(?:$| ))",
    R"((?i) *\[?(?:rank|proc|process|pe)[= ]?(\d+)(?: \w\d+)?(?:\]:?|:)(?:$| ))",
    R"([a-z][\w-]*\.[\w.-]+ (\d+): )",
};

const Strings kStamps{
    R"( *\[?\d{4}[-/]\d\d[-/]\d\d[ T_]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: [-|]|:)? ?)",
    R"( *\[?\d\d:\d\d:\d\d(?:[.,]\d+)?\]?(?: [-|]|:)? )",
    R"(\(\w+(?: \w+)? pid=\d+[^)]*\) )",
};

const Strings kSystem{
    R"(^(?:srun|sbatch|salloc|slurmstepd|slurmd|mpirun|mpiexec|prterun|aprun|pbs_mom)\b\S*: )",
    R"(^\[(?:proxy|mpiexec|cli_\d|unset\]))",
    R"(^\[[\w.-]+ ?:\d+(?: ?:\d+)*\](?: |\[|$))",
    R"(^(?:muster|muster-keeper|muster-shepherd): )",
    R"(^(?:MPID?[IRU]?|PMPI|PMIx?|MPIC|HYDU?)\w*\(\d+\))",
    R"(^\S+ (?:detected|noticed) that (?:one or more processes|process rank))",
    R"(^the job to be terminated\. The first process)",
    R"(^Exit code: +\d+$)",
    R"(^aborting job:$)",
    R"(^with errorcode -?\d+\.$)",
    R"(^NOTE: invoking MPI_ABORT)",
    R"(^You may or may not see output from other processes)",
    R"(^exactly when Open MPI kills them)",
    R"(^Primary job +terminated normally)",
    R"(^a non-zero exit code\.+ Per user-direction)",
    R"(^(?:Process name|Proc|Errorcode|PID|Local host): \S+$)",
    R"(^system msg for write_line failure)",
    R"(^(?:real|user|sys) \d+m[\d.,]+s$)",
    R"(^Command (?:exited with non-zero status|terminated by signal) \d+$)",
    R"(^\+\+? \S)",  // A shell's trace.
};

const Strings kFrames{
    R"(^File "[^"]*", line \d+)",
    R"(^at (?:[\w$.<>/]+ ?\(.*\)(?: ~?\[.*\])?$|\S+:\d+(?::\d+)?$|\?\?))",
    R"(^\.\.\. \d+ (?:more|common frames))",
    R"(^(?:frame )?#? ?\d+:? +(?:0x[0-9a-f]{4}|.* at \S+:[\d?]+$|.* in "?/\S+$))",
    R"(^(?:frame |\S+ ERROR: )?# ?\d{1,2} |^frame #\d|^\S+ ERROR: #\d)",
    R"(\[0x[0-9a-f]{5,}\]|\+ ?0x[0-9a-f]+\))",
    R"(^\S+ [0-9A-F]{16} \S+)",
    R"(^\[\d+\] [\w#!^(])",
    R"(^\d{1,2} [a-z]\w*_\w+$)",
    R"(^Image PC Routine)",
    R"(^@ (?:\S+ )?\S+:\d+(?: \[inlined\])?$)",
    R"(^@ 0x[0-9a-f]+ )",
    R"((?i)^(?:error termination\. |python |c\+\+ |native |full )?(?:back ?trace|stack ?trace|trace ?back|call stack|stack backtrace)\b[^:]{0,40}:?$)",
    R"(^Could not print backtrace)",
    R"(^Calls: )",
    R"((?i)^(?:error: )?called from\b)",
    R"(^\S+ at line \d+ column \d+$)",
};

const Strings kAsides{
    R"((?i)^(?:source file|src_file|src_line|mpi_rank|mpi rank|program|function|file|line|location|routine|subroutine|module|version|host|pid|time) ?[:=] ?\S)",
    R"((?i)^(?:from function|from |in function|in file|in expression starting|at line \d|exception raised from|occurred at|raised at)\b.*(?:[(/:]|\d))",
    R"(^\S+\.[A-Za-z]\w{0,2}:\d+:?$)",
    R"((?i)^(?:for (?:more|further|additional) (?:information|details|help)|please (?:report|cite|contact|send|submit|file|consult|visit)|if you (?:think|believe|need)|thank you)\b)",
    R"((?i)^(?:\S+ ERROR: )?(?:see|visit|website at|more info\w*|at)?:? ?<?https?://)",
    R"((?i)^(?:see|check) \S+ (?:file )?for (?:more )?details\.?$)",
    R"(^Last command: )",
    R"(^(?:virtual |static |const )*[\w:<>,&*]+ [\w:<>, ]+::[\w~]+\(.*\)(?: const)?(?: \[.*\])?$)",
};

const Strings kWarnings{
    R"((?i)^(?:\S+[:\]|] ?|\S+ [-|] |\w+ \d+ ){0,3}\W*(?:\w+ )?(?:warning|warn|note|notice|info|informational|debug|hint|caution|comment)s?\b(?:[:\]!>)|]| [-(:|\d\[]| in | from | message|$))",
    R"(^(?:\S+ ){0,5}\[?(?:WARNING|WARN|INFO|DEBUG|NOTE)\b)",
    R"((?i)^ignoring\b|^exception ignored\b|^error in atexit|\b(?:(?:is|be|was) ignored|will retry|retrying|trying again|falling back|using (?:the )?default|continuing (?:anyway|with))\b)",
    R"(\w+Warning: |^Use of uninitialized value |\.\.\. ?(?i:ok|passed)$)",
    R"(^[IW]\d{4} |^[IW] \S+:\d+\] |\[[WM]::)",
};

const Strings kInnocent{
    R"((?i)\b(?:no|0|zero|without) (?:fatal )?(?:errors?|failures?|failed|problems?)\b)",
    R"((?i)\b0 (?:\w+ ){1,4}(?:failed|errors?|illegal)\b|% failed|\bearly[ _-]stop\w*|\bstopping criteri)",
    R"((?i)\b(?:errors?|failures?|failed)\)? ?(?:\([^)]*\) ?)?(?:[:=<>]|is|of)? ?[-+]?(?:\d*\.\d|\d+e[-+]?\d))",
    R"((?i)\b(?:error|failure) ?[:=] ?0\b)",
    R"((?i)\b(?:errors|failures|failed) ?[:=] ?\d+)",
    R"((?i)\b(?:max\w*|min\w*|mean|average|rms|abs\w*|rel\w*|std|standard|total|global|local|l\d|linf|squared?|statistical|estimated|numerical|truncation|continuity|residual|training|test|validation|energy|force|percent\w*)\.?[ _-]errors?\b)",
    R"((?i)\berrors?[ _-](?:estimat\w+|norms?|toleran\w+|rates?|bounds?|bars?|function|analysis|correct\w+|model|threshold|indicator|control|handl\w+|check\w*|file|log|path)\b)",
    R"((?i)(?:^|\s)--?[a-z][\w-]*)",
    R"((?i)\berror (?:is|was) (?:now )?(?:below|less|within|small)|\bfailed ?: none\b|^\d+ \w+ failed\b)",
    R"((?i)\bnon-?fatal\b|\bexceptions? (?:trapping|are signalling))",
};

const Strings kErrors{
    R"(^(?:\S+ ){0,4}\W*(?:ERRORS?|FATAL|ABORT(?:ING|ED)?)\b(?:[^./]|$))",
    R"(^(?:\S+ ){0,4}\W*(?:PANIC|SEVERE|CRITICAL|BUG)\b(?: ?[^\w ]| \w[a-z]|$))",
    R"(^(?:\S+ )?FAIL\b| at \S+ line \d+(?:, <\w*> line \d+)?\.$)",
    R"(\b(?:ERROR|FATAL) ?[:\]|!])",
    R"((?i)\b(?:fatal|internal|syntax|runtime|input|parse|unrecoverable) (?:\w+ )?error\b)",
    R"((?i)^(?:\S+[:\]] ?){0,3}\W*(?:error|fatal|abort|panic|exception)\b)",
    R"((?i)^(?:\S+ ){0,4}\W*(?:\w+[_:])?(?:error|fatal|abort|panic|exception) ?(?:\(\w*\) ?|#?\d+ ?)?[:!\]])",
    R"((?i)\b(?:an?|following|critical|serious) (?:\w+ )?(?:error|exception)s? (?:has |have |was |were )?(?:occurr?ed|been|detected|found|encountered|raised|thrown))",
    R"((?i)\b(?:detected|encountered) (?:an?|the following) (?:\w+ )?error\b)",
    R"(\[E::|^[EF]\d{4} \d\d:|^F \S+:\d+\] )",
    R"((?i)\bbl(?:ew|own|owing|ows?)[ -]up\b|\b(?:code|program|run|job) will (?:now )?(?:abort|stop|exit|terminate)\b)",
    R"(^STOP [1-9]|^WHAT: |(?i:\b(?:serious|severe|fatal) problem\b))",
    R"((?i)\b(?:abnormal(?:ly)? terminat|terminat\w+ abnormal|error terminat|error exit))",
};

const Strings kFailures{
    R"((?i)\b(?:cannot|can ?not|can't|could ?not|couldn't|unable to|failed|failure|fails to)\b)",
    R"((?i)\b(?:not found|no such|no \S+ (?:file )?found|not exist|doesn't exist|permission denied|not permitted)\b)",
    R"((?i)\b(?:invalid|illegal|unrecogni[sz]ed|unsupported|undefined|unexpected|malformed)\b)",
    R"((?i)\b(?:not (?:supported|implemented|allowed|recogni[sz]ed|defined|valid|enough))\b)",
    R"((?i)\b(?:(?:not|never) converge\w*|no convergence(?: [^c]|$)|convergence not|diverged|became unstable|mismatch\w*|inconsistent|incompatible)\b)",
    R"((?i)\b(?:aborting|aborted|giving up|out of (?:range|bounds|memory)|corrupt\w*|truncated file)\b)",
    R"((?i)\b(?:is|are|was|were) (?:missing|required|too \w+|wrong)\b|(?:^|: )(?:missing|unknown|wrong|bad|too (?:many|few)) )",
    R"((?i)\b(?:is|are|became|detected|contains?) (?:a )?(?:nan|inf)\b|\bnans? (?:found|detected)|\w error[.!]?$)",
    R"((?i)\berrors? (?:in|while|when|during|on|at|\w+ing)\b)",
};

const std::string kGrievance =
    R"((?i)\b(?:errors?|fail\w*|problems?|wrong|bad|abnormal|unreasonabl\w|incorrect\w*|unknown|missing|insufficient|too)\b)";

const Strings kHints{
    kGrievance,
    R"((?i)\b(?:not|no|none|never|too|must|should|needs?|requires?|required|expected|only|but)\b|n't\b)",
    R"((?i)\b(?:exceed\w*|overflow\w*|underflow|nan|negative|singular|empty|lost|unstable|violat\w+)\b)",
    R"((?i)\b(?:end of file|eof|out of|truncated|duplicate\w*|refused?|denied|already)\b)",
};

const Strings kExceptions{
    R"((?:^|: |" )(?:[a-z_][\w$]*\.)*[A-Z][\w$]*(?:Error|Exception)\b(?::|$| in | with |\())",
    R"(^(?:[\w$]+\.)*Exception(?::| in thread| on ))",
    R"(^what\(\):|^terminate called\b|^panic: |\bpanicked at\b)",
    R"(^Error (?:in \S.* :(?: |$)|using \S|in [\w.>/]+ \(line \d+\)))",
    R"((?i)\b(?:uncaught|unhandled|unknown|fatal|caught(?: \S+){0,2}) (?:std::)?exception\b)",
    R"((?i)\bexception (?:of (?:type|category)|thrown|information)\b|\bassertion\b.* failed\b)",
    R"(^The violated condition was)",
};

const Strings kClosings{
    R"((?i)\b(?:abort(?:ing|ed|s)?|exit(?:ing|ed)?|quit(?:ting)?|stop(?:ping|ped|s)?|halt(?:ing|ed)?|terminat\w+|giving up|bye|failed|died|endrun)\b)",
    R"(^Error in [\w.>/]+ \(line \d+\)$)",
};

const Strings kLeadIns{
    R"((?i)^(?:command error|stderr|standard error|error output|(?:error |exception )?message|reason|additional information|details|root cause|caused by|error details|explanation)(?: was| is)?:(?: \|)?$)",
    R"((?i)^(?:caused by|reason|(?:error )?message|root cause|what\(\)): \S)",
    R"(^In addition: |^message follows$)",
};

}  // namespace

Vocabulary::Vocabulary()
    : rank_label(any_of(kRankLabels), kBytes),
      stamp(any_of(kStamps), kBytes),
      system(any_of(kSystem), kBytes),
      frame(any_of(kFrames), kBytes),
      aside(any_of(kAsides), kBytes),
      meter(R"(\d% ?[|\[]|\d ?(?:it/s|s/it)\b|\bETA\b)", kBytes),
      warning(any_of(kWarnings), kBytes),
      innocent(any_of(kInnocent), kBytes),
      error(any_of(kErrors), kBytes),
      failure(any_of(kFailures), kBytes),
      hint(any_of(kHints), kBytes),
      grievance(kGrievance, kBytes),
      exception(any_of(kExceptions), kBytes),
      giving_up(
          R"((?i:\b(?:aborting|stopping|exiting|quitting|terminating|dying|giving up|cannot (?:continue|proceed|go on))\b)|^STOP\b)",
          kBytes),
      all_done(
          R"((?i)^(?:all |\w+ (?:is |has )?)?(?:done|finished|complete|completed|passed)\b[.!]?$)",
          kBytes),
      value(R"(^[^=:]{1,60}[=:] ?[-+]?[\d.][\d.eEdD+-]*(?: \S+| [-+\d .eEdD]+)?$)", kBytes),
      advice(
          R"((?i)^(?:use|try|please|run|re-?run|check|see|type|consider|make sure|ensure|if you|usage|solution|suggestion)\b)",
          kBytes),
      relay(
          R"((?i)\b(?:non-?zero (?:exit|status|return)|error exit status|exit (?:code|status):? \(?-?\d|finished abnormally|(?:look|see|found) above|(?:previous|earlier) errors?|too many (?:warnings|errors))|^error (?:in rule|executing process)\b|\bassertion .(?:0|false). failed)",
          kBytes),
      closing(any_of(kClosings), kBytes),
      lead_in(any_of(kLeadIns), kBytes) {}

const Vocabulary& vocabulary() {
  static const Vocabulary kVocabulary;
  return kVocabulary;
}

bool is_stock_word(std::string_view word) {
  static const auto kListed = words(
      "error errors err fatal abort aborts aborting aborted panic severe critical exception bug "
      "failed failure fail stop stops stopping stopped exit exiting exited quit quitting halt "
      "halted halting terminate terminated terminating termination abnormal abnormally died bye "
      "occurred occured encountered detected found called calling caught thrown throwing raised "
      "received returned reported finished ended executing execution running run internal user "
      "runtime input io unhandled uncaught instance message messages following above below details "
      "endrun follows stdin caused reason additional addition information see please check now "
      "sorry program routine subroutine function module method "
      "file line process processes processor proc pe rank mpi node task job thread main command "
      "code status signal parallel due because while during after via what previous last "
      "a an the in on at of by to from with for and or is was has have been will be this that it "
      "there mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec");
  static const std::set<std::string_view> kStock(kListed.begin(), kListed.end());
  return kStock.contains(word);
}

}  // namespace muster::verdict::log
