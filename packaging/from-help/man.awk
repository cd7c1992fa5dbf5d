# Writes keyhole(1).

function roff(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    return text ~ /^\./ ? "\\&" text : text
}

# Blank lines part the paragraphs, and indented lines stay as they are.
function print_prose(text,    count, i, lines) {
    gsub(/^\n+|\n+$/, "", text)
    gsub(/\n\n+/, "\n\n", text)
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++)
        print lines[i] == "" ? ".PP" : roff(lines[i])
}

function print_lines(text,    count, i, lines) {
    count = split(text, lines, "\n")
    for (i = 1; i < count; i++)
        print roff(lines[i])
}

function print_flags(c,    f) {
    for (f = 1; f <= flags[c]; f++) {
        if (group[c, f] != group[c, f - 1])
            print ".SS " roff(group[c, f])
        printf ".TP\n\\fB%s\\fR", roff(flag[c, f])
        print value[c, f] == "" ? "" : " \\fI" roff(value[c, f]) "\\fR"
        print roff(help[c, f])
    }
}

END {
    print ".TH KEYHOLE 1 " day " \"" version "\""
    print ".SH NAME\nkeyhole \\- S3 read proxy that seeks Hudi metadata files by key"
    print ".SH SYNOPSIS\n.nf"
    for (c = 1; c <= commands; c++)
        print_lines(usage[c])
    print ".fi\n.SH DESCRIPTION"
    print_prose(about[0])
    for (c = 1; c <= commands; c++)
        print ".TP\n.B " name[c] "\n" roff(summary[c]) "."
    print ".PP\nA SIZE is 4096, 64KiB, 64k or 1.5MB, in any letter case: k, m and g are binary, and"
    print "kB, MB and GB decimal. A TIME is 0, 2ms, 60s or 5m."

    for (c = 1; c <= commands; c++) {
        print ".SH KEYHOLE " toupper(name[c])
        print_prose(about[c])
        print ".PP\nExamples:\n.IP\n.EX"
        print_lines(examples[c])
        print ".EE"
        print_flags(c)
    }

    print ".SH EXIT STATUS"
    print ".TP\n.B 0\nDone. An absent key is no error."
    print ".TP\n.B 1\nFailed."
    print ".TP\n.B 2\nWrong usage."
    print ".TP\n.B 3\nOver a budget of\n.BR \"keyhole measure\" ,"
    print "which otherwise passes on the status of its command."
    print ".SH FILES"
    print ".TP\n.I /etc/keyhole/keyhole.env\nThe settings of keyhole.service."
    print ".SH SEE ALSO\nThe manual, in\n.I share/doc/keyhole\nunder the installation's prefix."
}
