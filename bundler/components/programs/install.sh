#!/bin/sh
# Installs this bundle on a machine that has no Python:    sh install.sh --venv ~/torch-env
# It takes the other commands too, such as verify and status:    sh install.sh --help
#
# It copies micromamba, Python's packages and install.pyz to a temporary folder, and checks each copy against the hash
# that is written below. Then it links Python there, runs install.pyz on it, and removes the folder.
set -u

NEEDED_KB=300000

fail() { # exit code, what failed, why, what to try
    printf 'error: %s\n  %s\nhint: %s\n' "$2" "$3" "$4" >&2
    exit "$1"
}

this_platform() {
    case "$(uname -s)-$(uname -m)" in
    Linux-x86_64) echo linux-x86_64 ;;
    Linux-aarch64 | Linux-arm64) echo linux-aarch64 ;;
    Darwin-arm64) echo macos-arm64 ;;
    Darwin-x86_64) echo macos-x86_64 ;;
    *) uname -sm ;;
    esac
}

choose_hasher() {
    for hasher in 'openssl dgst -sha256 -r' sha256sum 'shasum -a 256'; do # the fastest first
        case $($hasher </dev/null 2>/dev/null) in
        e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855*) return ;; # the hash of nothing
        esac
    done
    fail 1 "the files cannot be checked, so they are not run" "there is no sha256sum, shasum or openssl on PATH" \
        "put one of them on PATH"
}

has_room() {
    df -Pk "$1" 2>/dev/null | {
        read -r _
        read -r _ _ _ free_kb _
        case $free_kb in
        '' | *[!0-9]*) ;; # not known, so it is tried
        *) [ "$free_kb" -ge $NEEDED_KB ] ;;
        esac
    }
}

# Hardened machines mount /tmp so that nothing in it can be run, and FAT32 has no links.
make_work_folder_in() {
    case $1 in
    '' | *[\'\"\\:]*) return 1 ;; # Python cannot be linked into such a path
    esac
    parent=$(CDPATH='' cd -- "$1" 2>/dev/null && pwd) || return 1
    has_room "$parent" && mkdir -m 700 "$parent/bundle-start.$$" 2>/dev/null || return 1
    work=$parent/bundle-start.$$
    {
        printf '#!/bin/sh\n' >"$work/trial" && chmod +x "$work/trial" && ln -s trial "$work/link" && "$work/link"
    } 2>/dev/null && return
    rm -rf "$work"
    return 1
}

make_work_folder() {
    if [ -n "${BUNDLE_TMPDIR:-}" ]; then
        set -- "$BUNDLE_TMPDIR"
    else
        set -- "${TMPDIR:-/tmp}" /var/tmp "${HOME:-}" .
    fi
    for candidate; do
        make_work_folder_in "$candidate" && return
    done
    fail 1 "there is no folder to start Python in" "tried: $*" \
        "set BUNDLE_TMPDIR to a folder of yours that has $((NEEDED_KB / 1000)) MB free and allows programs to run"
}

# An update leaves Python to its base. So any argument may be the base, the destination, or files that were sent again.
list_places() {
    printf '%s\n' "$here"
    for argument; do
        case $argument in --*=*) argument=${argument#*=} ;; esac
        case $argument in \~/*) argument=${HOME:-}/${argument#??} ;; esac
        if [ -d "$argument" ]; then
            printf '%s\n' "$argument"
        elif [ -f "$argument" ]; then
            dirname -- "$argument"
        fi
    done
    printf '%s\n' "${VIRTUAL_ENV:-.}" bundle-env libtorch "$here"/../*/
}

copy_if_sound() { # hash, copy, candidates...
    wanted=$1 copy=$2
    shift 2
    for candidate; do
        [ -f "$candidate" ] || continue
        cat <"$candidate" >"$copy" || fail 1 "$candidate could not be copied" "to $work" \
            "check that its medium is still plugged in, or set BUNDLE_TMPDIR to a folder with more room"
        case $($hasher <"$copy") in "$wanted"*) return ;; esac
        unsound=${unsound:-$candidate}
    done
    return 1
}

refuse_file() { # path in the bundle
    if [ -n "$unsound" ]; then
        fail 5 "$1 is altered, so it is not run" "$unsound does not have the hash that $script_name names" \
            "copy it again from where the bundle was fetched"
    fi
    fail 5 "$1 is missing" "it is needed to start Python" \
        "copy it again from where the bundle was fetched; or, for an update, add --base with the path of its base"
}

take() { # hash, path in the bundle, folder for the copy
    name=${2##*/} unsound=''
    while IFS= read -r place; do
        copy_if_sound "$1" "$3/$name" "$place/$2" "$place"/*.starter/"$2" "$place/programs/.archives/$name" \
            "$place/$name" && return
        # A gateway may have added to the name. A longer name may as well be another file's, so it is never blamed.
        (copy_if_sound "$1" "$3/$name" "$place/$2"?*) && return
    done <"$work/places"
    refuse_file "$2"
}

take_tool() {
    take "$1" "$2" "$work"
    chmod +x "$work/$name"
}

# micromamba finds each package in its cache by name and hash, and never looks at the address.
take_package() {
    take "$1" "$2" "$work/pkgs"
    printf 'file:///bundle/noarch/%s#%s\n' "$name" "$1" >>"$work/packages.txt"
}

take_files() {
    mkdir "$work/pkgs" && echo @EXPLICIT >"$work/packages.txt" || exit 1
    case $(this_platform) in
    # @FILES@
    *)
        fail 6 "this bundle does not fit this machine" "it is for @PLATFORMS@; this machine is $(this_platform)" \
            "fetch again with --platform"
        ;;
    esac
    unsound=''
    copy_if_sound @INSTALLER_SHA256@ "$work/install.pyz" \
        "${script%.sh}.pyz" "$here/install.pyz" "$here"/*install.pyz* || refuse_file install.pyz
}

link_python() {
    # With nothing of the user's environment, micromamba reads no conda settings and writes only in the folder.
    env -i PATH="$PATH" HOME="$work" TMPDIR="$work" "$work/micromamba" create --yes --quiet --offline --no-rc \
        --no-pyc --root-prefix "$work" --prefix "$work/python" --file "$work/packages.txt" \
        </dev/null >"$work/log" 2>&1 && "$work/python/bin/python" -I -B -c '' >>"$work/log" 2>&1 && return
    fail 6 "the bundle's Python does not start on this machine" "$(tail -n 5 "$work/log")" \
        "it was fetched for ${fetched_for:-this system} or later; if this machine is older, fetch again for it"
}

# In the background, since a shell passes no signal on while it waits for a program in the foreground.
run_installer() {
    if { true 3<&0; } 2>/dev/null; then exec 3<&0; else exec 3</dev/null; fi
    "$work/python/bin/python" -I -B -X "bundle_launcher=$script" "$work/install.pyz" "$@" <&3 3<&- &
    installer=$!
    trap : INT # the terminal sends it to the installer as well
    trap 'kill -TERM "$installer" 2>/dev/null' HUP TERM
    while :; do
        wait "$installer"
        status=$?
        kill -0 "$installer" 2>/dev/null || exit "$status"
    done
}

script_name=${0##*/}
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd) || exit 1
script=$here/$script_name
work=''
trap '[ -z "$work" ] || rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' HUP TERM

choose_hasher
make_work_folder
list_places "$@" >"$work/places"
take_files
link_python
run_installer "$@"
