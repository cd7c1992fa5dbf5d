"""What is installed and packaged. Flags, --help, man page, completions and manual must agree."""

import functools
import gzip
import re
import shlex
import subprocess

import pytest

from support.needs import ROOT, program
from support.process import binary, environment, keyhole


def run(name, *args, **options):
    command = [program(name), *map(str, args)]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", binary().parent, "--prefix", folder)
    return folder


def commands():
    return sorted(file.stem for file in (ROOT / "cli/commands").glob("*.c"))


@functools.cache
def helps(command):
    """The command's help, and that of each mode which it points at."""
    text = keyhole(command, "--help-all").stdout
    modes = re.findall(rf"keyhole {command} (--\w+) --help", text)
    return [text, *(keyhole(command, mode, "--help-all").stdout for mode in modes)]


def flags_of(command):
    """From --help: each flag with its placeholder, and its description on one line."""
    text = "".join(helps(command))
    entries = re.findall(r"^  (--\S+(?: '.*?'| \S+)?)((?:.*)(?:\n {30}.*)*)", text, re.MULTILINE)
    return {flag: " ".join(words.split()) for flag, words in entries}


def names_of(command):
    return {flag.split()[0] for flag in flags_of(command)}


def test_help_has_every_flag_that_the_code_defines():
    sources = "".join(file.read_text() for file in (ROOT / "cli").rglob("*.c"))
    defined = re.findall(r'\{"([a-z0-9-]+)",\s+(?:"[^"]+"|NULL),\s+(?:flag|parse)_', sources)
    assert len(defined) > 50
    within_project = keyhole("serve", "--projections", "store", "--project", "--help").stdout
    shown = set(re.findall(r"^  (--\S+)", within_project, re.MULTILINE))
    assert {f"--{name}" for name in defined} <= shown.union(*map(names_of, commands()))


def test_help_shows_a_commands_own_flags_and_the_common_ones():
    short = keyhole("get", "--help").stdout
    shown = set(re.findall(r"^  (--\S+)", short, re.MULTILINE))
    assert {"--key", "--origin", "--region"} <= shown
    assert {"--retries", "--origin-ca"} <= names_of("get") - shown
    assert f"--help-all shows {len(names_of('get') - shown)} more flags" in short
    assert keyhole("serve", "--help").stdout == keyhole("serve", "--help-all").stdout


def test_the_manual_has_the_flags_and_defaults_of_serve():
    page = (ROOT / "docs/configuration.md").read_text()
    rows = re.findall(r"^\| `(--[^`]+)` \|([^|]*)\|", page, re.MULTILINE)
    manual = {flag.replace("\\", ""): default.strip() for flag, default in rows}
    assert sorted(manual) == sorted(flags_of("serve"))
    for flag, description in flags_of("serve").items():
        default = re.search(r"Default: (.*)\.$", description)
        assert bool(default) == bool(manual[flag]), flag
        if default and " " not in default[1]:
            assert manual[flag] == f"`{default[1]}`"


def test_shipped_files_name_only_real_variables():
    real = {"KEYHOLE_" + name[2:].upper().replace("-", "_") for name in names_of("serve")}
    files = [*(ROOT / "docker").rglob("*.*"), *(ROOT / "packaging/systemd").iterdir()]
    files += [ROOT / "docker/Dockerfile", ROOT / "docs/deploying.md"]
    for file in files:
        assert set(re.findall(r"KEYHOLE_[A-Z_]+", file.read_text())) <= real, file


def test_the_manual_lists_the_packages_that_the_scripts_install():
    def packages(path):
        return re.search(r" (gcc libc6-dev.*?libzstd-dev)", (ROOT / path).read_text(), re.S)[1]

    assert shlex.split(packages("docs/installing.md")) == shlex.split(packages("scripts/common.sh"))


def test_the_man_page_says_all_that_help_does(prefix):
    source = gzip.decompress((prefix / "share/man/man1/keyhole.1.gz").read_bytes()).decode()
    run("mandoc", "-Tlint", "-Wwarning", input=source)
    page = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=900", input=source))
    for command in commands():
        section = re.search(rf"^KEYHOLE {command.upper()}\n((?:[ \n].*\n?)+)", page, re.MULTILINE)
        words = " ".join(section[1].split())
        for flag, description in flags_of(command).items():
            assert f"{flag} {description}" in words
        for text in helps(command):
            assert " ".join(text.partition("\nExamples:\n")[2].split()) in words


def complete_in_bash(prefix, line):
    script = """source "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
        compopt() { :; }; _keyhole; printf '%s\\n' "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/keyhole"
    return run("bash", "-c", script, "bash", file, *line.split(" ")).split()


def complete_in_fish(prefix, line):
    file = prefix / "share/fish/vendor_completions.d/keyhole.fish"
    script = "set fish_complete_path; source $argv[1]; complete -C $argv[2]"
    offers = run("fish", "--no-config", "--private", "-c", script, file, line)
    return [offer.partition("\t")[0] for offer in offers.splitlines()]


def complete_in_zsh(prefix, line):
    """zsh completes only on a terminal. Each match that it adds is also printed between marks."""
    setup = f"""fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D
        compadd() {{
            local -a found
            [[ ${{@[1,(i)-]}} == *-[ODA]\\ * ]] || builtin compadd -O found "$@"
            print -rl -- '' '<<'${{^found}}'>>'
            builtin compadd "$@"
        }}
        comppostfuncs=(exit)"""
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "source $1"; zpty -w -n shell "$2"$'\\t'; zpty -r shell"""
    (prefix / "setup.zsh").write_text(setup)
    screen = run("zsh", "-fc", script, "zsh", prefix / "setup.zsh", line, timeout=60)
    return re.findall(r"<<(\S+)>>", screen)


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_a_shell_completes_commands_flags_and_choices(prefix, complete):
    assert set(complete(prefix, "keyhole ")) - {"--help", "--version"} == set(commands())
    for command in "sample", "serve", "table":
        assert set(complete(prefix, f"keyhole {command} --")) == names_of(command) | {
            "--help",
            "--help-all",
        }
    assert set(complete(prefix, "keyhole serve --coalesce-gap ")) == {"off", "cost", "auto"}
    assert set(complete(prefix, "keyhole table loc")) == {"locate"}


def test_the_package_holds_the_program_and_depends_on_what_it_links(tmp_path):
    program("dpkg-shlibdeps")
    run("cpack", "--config", binary().parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("keyhole_*.deb")
    depends = {entry.split()[0] for entry in run("dpkg-deb", "-f", package, "Depends").split(",")}
    for stem in "libcurl", "libmicrohttpd", "libisal", "libssl", "libzstd", "ca-certificates":
        assert any(name.startswith(stem) for name in depends), depends
    assert not any("cmocka" in name or "python" in name for name in depends)

    run("dpkg-deb", "-x", package, tmp_path / "root")
    usr = tmp_path / "root/usr"
    assert run(str(usr / "bin/keyhole"), "--version") == keyhole("--version").stdout
    for path in "lib/systemd/system/keyhole.service", "share/keyhole/keyhole.env":
        assert (usr / path).is_file()
