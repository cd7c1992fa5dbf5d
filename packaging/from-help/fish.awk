# Writes the completions for fish.

function argument(placeholder) {
    if (placeholder == "")
        return ""
    if (takes_path(placeholder))
        return " -r"
    return choices(placeholder) == "" ? " -x" : " -x -a " quoted(choices(placeholder))
}

END {
    for (c = 1; c <= commands; c++) {
        print "complete -c keyhole -n __fish_use_subcommand -f -a " name[c] " -d " quoted(summary[c])
        within = "complete -c keyhole -n '__fish_seen_subcommand_from " name[c] "'"
        if (verbs(c) != "")
            print within " -n '__fish_is_nth_token 2' -f -a " quoted(verbs(c))
        for (f = 1; f <= flags[c]; f++)
            print within " -l " substr(flag[c, f], 3) argument(value[c, f]) " -d " \
                quoted(first_sentence(help[c, f]))
    }
    print "complete -c keyhole -l help -d 'Describe the command'"
}
