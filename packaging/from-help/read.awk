# Reads `keyhole --help` and then each `keyhole COMMAND --help`, for a writer's END rule.
#
# Commands are numbered from 1 to `commands`, and number 0 is the program itself. Each has name[c],
# summary[c], usage[c], about[c] and examples[c], the last three as whole lines. Its flags are
# numbered from 1 to flags[c], and have flag[c, f], value[c, f] (empty for a switch), help[c, f]
# and group[c, f].

BEGIN { c = -1 }

# The help of a command's mode follows the command's own, and adds to it.
/^Usage: keyhole / {
    mode = $3 == name[c] ? $4 : ""
    if (mode == "")
        c++
    usage[c] = usage[c] substr($0, length("Usage: ") + 1) "\n"
    heading = ""
    next
}

# A description may have lines that end in a colon too, so only what follows makes one a heading.
follows_blank && /^[A-Z][^.]*:$/ {
    title = $0
    getline
    if (title == "Commands:" || title == "Examples:" || /^  --/)
        heading = substr(title, 1, length(title) - 1)
    else
        about[c] = about[c] title "\n"
}

{ follows_blank = ($0 == "") }

heading == "" { about[c] = about[c] $0 "\n"; next }

heading == "Examples" { examples[c] = examples[c] substr($0, 3) "\n"; next }

heading == "Commands" && /^  / {
    name[++commands] = $1
    sub(/^ +[^ ]+ +/, "")
    summary[commands] = toupper(substr($0, 1, 1)) substr($0, 2)
    next
}

/^  --/ {
    f = ++flags[c]
    flag[c, f] = $1
    group[c, f] = mode == "" ? heading : heading " with " mode
    if (/^  [^ ]+ [^ ]/)
        value[c, f] = $2
    sub(/^  [^ ]+( [^ ]+)? */, "")
    help[c, f] = $0
    next
}

/^   / {
    sub(/^ +/, "")
    help[c, f] = help[c, f] (help[c, f] == "" ? "" : " ") $0
}

# The literal words of a placeholder, between spaces: "off cost" for SIZE|off|cost.
function choices(placeholder,    count, i, parts, words) {
    count = split(placeholder, parts, "|")
    for (i = 1; i <= count; i++)
        if (parts[i] ~ /^[a-z]/)
            words = words (words == "" ? "" : " ") parts[i]
    return words
}

# The words that may come first after the command, if its usage lists them: "files locate".
function verbs(command,    words) {
    split(usage[command], words, " ")
    return choices(words[3])
}

function takes_path(placeholder) { return placeholder ~ /FILE|DIR|STORE/ }

function first_sentence(text) {
    sub(/\.( .*)?$/, "", text)
    return text
}

# Replaces plain text. gsub() would not do: awks disagree about backslashes in its replacement.
function replace(text, old, new,    at, done) {
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

# One word for zsh or fish.
function quoted(text) { return "'" replace(text, "'", "'\\''") "'" }
