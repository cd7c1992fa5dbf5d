# Writes the completions for zsh.

function action(placeholder) {
    if (takes_path(placeholder))
        return "_files"
    return choices(placeholder) == "" ? " " : "(" choices(placeholder) ")"
}

# The star lets any flag repeat, as the program does.
function spec(c, f,    text) {
    text = "[" replace(first_sentence(help[c, f]), "]", "\\]") "]"
    if (value[c, f] == "")
        return "*" flag[c, f] text
    return "*" flag[c, f] "=" text ":" replace(value[c, f], ":", "\\:") ":" action(value[c, f])
}

END {
    print "#compdef keyhole\n"
    print "if ((CURRENT == 2)); then"
    print "    local -a subcommands=("
    for (c = 1; c <= commands; c++)
        print "        " quoted(name[c] ":" summary[c])
    print "    )\n    _describe command subcommands\n    return\nfi\n"
    print "shift words\n((CURRENT--))\ncase $words[1] in"
    for (c = 1; c <= commands; c++) {
        print name[c] ")\n    _arguments -S '--help[Describe this command]' \\"
        for (f = 1; f <= flags[c]; f++)
            print "        " quoted(spec(c, f)) " \\"
        if (verbs(c) != "")
            print "        '1:query:(" verbs(c) ")' \\"
        print "        '*:file:_files' ;;"
    }
    print "esac"
}
