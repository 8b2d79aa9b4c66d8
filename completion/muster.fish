# Completion for muster and musterd, which are asked what may stand at the cursor.
function __muster_complete
    set -l program (commandline -opc)[1]
    set -l answer ($program --help=complete (commandline -pc | string collect) 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' (commandline -ct))
    set -l typed (string replace -r -- '^--[^=]*=' '' (commandline -ct))
    set -l offered $answer[2..]
    switch "$answer[1]"
        case files
            set -a offered (__fish_complete_path "$typed")
        case folders
            set -a offered (__fish_complete_directories "$typed")
        case programs
            set -a offered (__fish_complete_path "$typed")
            test -n "$typed"; and set -a offered (complete -C "$typed")
        case hosts
            set -a offered (__fish_print_hostnames)
        case users
            set -a offered (__fish_complete_users)
    end
    string join \n -- "$option"$offered
end

for program in muster musterd
    complete -c $program -e
    complete -c $program -f -a '(__muster_complete)'
end
