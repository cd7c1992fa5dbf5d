# Writes the completions for bash. They need nothing from the bash-completion package.

function print_command(c,    f, all) {
    print "    " name[c] ")"
    print "        case $previous in"
    for (f = 1; f <= flags[c]; f++) {
        all = all flag[c, f] " "
        if (value[c, f] != "")
            printf "        %s) words='%s' paths=%s ;;\n", flag[c, f], choices(value[c, f]),
                takes_path(value[c, f]) ? "yes" : ""
    }
    print "        *)"
    print "            if [[ $current == -* ]]; then words='" all "--help'"
    if (verbs(c) != "")
        print "            elif ((COMP_CWORD == 2)); then words='" verbs(c) "' paths="
    print "            fi ;;"
    print "        esac ;;"
}

END {
    for (c = 1; c <= commands; c++)
        names = names name[c] " "
    print "_keyhole() {"
    print "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}"
    print "    local command=${COMP_WORDS[1]} words= paths=yes"
    print "    # bash makes three words of --flag=value."
    print "    [[ $current != = ]] || current="
    print "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}"
    print "    ((COMP_CWORD > 1)) || command="
    print "    case $command in"
    print "    '') words='" names "--help --version' paths= ;;"
    for (c = 1; c <= commands; c++)
        print_command(c)
    print "    esac"
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")"
    print "    [[ -z $paths ]] || compopt -o default"
    print "}"
    print "complete -F _keyhole keyhole"
}
